/* The kernel's side of uverbs, as far as opening and querying a card. There is no data path.
 *
 * Each /dev/infiniband/uverbsN is /dev/full. Its ioctl fails, so libibverbs falls back to write();
 * that fails too, and only then is it answered here. Other writes and mappings cost nothing. */
#include "preload.h"

#include <dlfcn.h>
#include <endian.h>
#include <errno.h>
#include <linux/netlink.h>
#include <rdma/efa-abi.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx4-abi.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mthca-abi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { QUEUE_PAIRS = 1 << 16, HANG_POLL_MS = 50, MTU_4096 = 5 };

/* `answers` has a line "NAME NUMBER" for each fact, and "PORT.NAME NUMBER" for a port's. */
struct card {
    char path[64];
    char answers[2048];
};

static bool find_card(int fd, struct card *card)
{
    static const char folder[] = "/dev/infiniband/";
    char link[32];
    char target[40] = "";
    int saved = errno;
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, target, sizeof target - 1);
    errno = saved;
    if (length < 0 || strncmp(target, folder, strlen(folder)) != 0)
        return false;
    (void)snprintf(card->path, sizeof card->path, "/run/node/verbs/%s", target + strlen(folder));
    return read_text(card->path, card->answers, sizeof card->answers);
}

static uint64_t fact(const struct card *card, const char *name)
{
    char key[48];
    (void)snprintf(key, sizeof key, "\n%s ", name);
    const char *line = strstr(card->answers, key);
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static uint16_t port_fact(const struct card *card, uint8_t port, const char *name)
{
    char key[32];
    (void)snprintf(key, sizeof key, "%u.%s", port, name);
    return (uint16_t)fact(card, key);
}

/* A firmware command is not interrupted by a signal that has a handler. */
static void pause_ms(uint64_t ms)
{
    struct timespec left = {.tv_sec = (time_t)(ms / 1000), .tv_nsec = (long)(ms % 1000) * 1000000};
    while (ms && nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

static void wait_for_firmware(struct card *card)
{
    while (fact(card, "hangs") && read_text(card->path, card->answers, sizeof card->answers))
        pause_ms(HANG_POLL_MS);
    pause_ms(fact(card, "delay_ms"));
}

union response {
    struct {
        struct ib_uverbs_get_context_resp core;
        union {
            struct mlx5_ib_alloc_ucontext_resp mlx5;
            struct mlx4_ib_alloc_ucontext_resp mlx4;
            struct mthca_alloc_ucontext_resp mthca;
            struct efa_ibv_alloc_ucontext_resp efa;
        };
    } context;
    struct ib_uverbs_query_device_resp device;
    struct ib_uverbs_query_port_resp port;
};

static int get_context(const struct card *card, union response *response)
{
    if (fact(card, "refuses"))
        return EIO;
    response->context.core.async_fd = (uint32_t)eventfd(0, EFD_CLOEXEC);
    response->context.core.num_comp_vectors = 1;
    if (fact(card, "mlx5_core")) {
        response->context.mlx5.qp_tab_size = QUEUE_PAIRS;
        response->context.mlx5.cache_line_size = 64;
        response->context.mlx5.num_ports = (uint16_t)fact(card, "ports");
    } else if (fact(card, "mlx4_core")) {
        response->context.mlx4.qp_tab_size = QUEUE_PAIRS;
    } else if (fact(card, "ib_mthca")) {
        response->context.mthca.qp_tab_size = QUEUE_PAIRS;
        response->context.mthca.uarc_size = QUEUE_PAIRS;
    } else if (fact(card, "efa")) {
        response->context.efa.cmds_supp_udata_mask = EFA_USER_CMDS_SUPP_UDATA_CREATE_AH;
    }
    return 0;
}

static int query_device(const struct card *card, struct ib_uverbs_query_device_resp *device)
{
    device->fw_ver = fact(card, "firmware");
    device->node_guid = htobe64(fact(card, "guid"));
    device->sys_image_guid = device->node_guid;
    device->vendor_id = (uint32_t)fact(card, "vendor");
    device->vendor_part_id = (uint32_t)fact(card, "part");
    device->phys_port_cnt = (uint8_t)fact(card, "ports");
    device->max_qp = QUEUE_PAIRS;
    device->max_pkeys = port_fact(card, 1, "pkeys");
    return 0;
}

static int query_port(const struct card *card, uint8_t number,
                      struct ib_uverbs_query_port_resp *port)
{
    port->state = (uint8_t)port_fact(card, number, "state");
    port->phys_state = (uint8_t)port_fact(card, number, "phys_state");
    port->link_layer = (uint8_t)port_fact(card, number, "link_layer");
    port->active_width = (uint8_t)port_fact(card, number, "width");
    port->active_speed = (uint8_t)port_fact(card, number, "speed");
    port->active_mtu = (uint8_t)port_fact(card, number, "mtu");
    port->max_mtu = MTU_4096;
    port->lid = port_fact(card, number, "lid");
    port->sm_lid = port_fact(card, number, "sm_lid");
    port->gid_tbl_len = port_fact(card, number, "gids");
    port->pkey_tbl_len = port_fact(card, number, "pkeys");
    return port->state ? 0 : EINVAL;
}

/* Returns 0 or an errno. Each command that has a response starts with the address for it. */
static int answer(struct card *card, const void *message, size_t size)
{
    struct {
        struct ib_uverbs_cmd_hdr header;
        union {
            void *destination;
            struct ib_uverbs_query_port port;
        };
    } request = {0};
    union response response;
    int error = 0;

    memcpy(&request, message, size < sizeof request ? size : sizeof request);
    memset(&response, 0, sizeof response);
    switch (request.header.command) {
    case IB_USER_VERBS_CMD_GET_CONTEXT:
        wait_for_firmware(card);
        error = get_context(card, &response);
        break;
    case IB_USER_VERBS_CMD_QUERY_DEVICE:
        wait_for_firmware(card);
        error = query_device(card, &response.device);
        break;
    case IB_USER_VERBS_CMD_QUERY_PORT:
        wait_for_firmware(card);
        error = query_port(card, request.port.port_num, &response.port);
        break;
    case IB_USER_VERBS_CMD_ALLOC_PD: /* The mthca and irdma providers make one when they open. */
    case IB_USER_VERBS_CMD_DEALLOC_PD:
        break;
    default:
        return EOPNOTSUPP;
    }
    size_t room = (size_t)request.header.out_words * 4;
    if (!error && room) {
        memset(request.destination, 0, room);
        memcpy(request.destination, &response, room < sizeof response ? room : sizeof response);
    }
    return error;
}

ssize_t write(int fd, const void *buf, size_t n)
{
    /* The C library's write, unlike the bare system call, is a point of thread cancellation. */
    static ssize_t (*_Atomic next)(int, const void *, size_t);
    if (!next)
        next = (ssize_t(*)(int, const void *, size_t))dlsym(RTLD_NEXT, "write");

    struct card card;
    ssize_t written = next(fd, buf, n);
    if (written >= 0 || errno != ENOSPC || !find_card(fd, &card))
        return written;
    errno = answer(&card, buf, n);
    return errno ? -1 : (ssize_t)n;
}

/* Providers map doorbell pages when they open a card. Plain memory will do. */
void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    struct card card;
    long mapped = syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
    if (mapped == -1 && errno == ENODEV && find_card(fd, &card))
        mapped = syscall(SYS_mmap, addr, len, prot, flags | MAP_ANONYMOUS, -1, 0L);
    return (void *)mapped; /* NOLINT(performance-no-int-to-ptr): the system call's own type */
}

void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
{
    return mmap(addr, len, prot, flags, fd, offset);
}

/* Without RDMA netlink, libibverbs lists the cards from sysfs, and never sees the host's. */
int socket(int domain, int type, int protocol)
{
    if (domain == AF_NETLINK && protocol == NETLINK_RDMA) {
        errno = EPROTONOSUPPORT;
        return -1;
    }
    return (int)syscall(SYS_socket, domain, type, protocol);
}
