#include "probe/kernel_route.h"

#include <linux/rtnetlink.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

static bool open_socket(struct kernel_routes *routes)
{
    if (routes->socket)
        return true;
    routes->socket = nl_socket_alloc();
    if (!routes->socket || nl_connect(routes->socket, NETLINK_ROUTE) < 0) {
        kernel_routes_close(routes);
        return false;
    }
    /* Each question then gets exactly one small message, before sending it returns. */
    nl_socket_disable_auto_ack(routes->socket);
    nl_socket_disable_msg_peek(routes->socket);
    nl_socket_set_nonblocking(routes->socket);
    return true;
}

static bool ask(struct nl_sock *socket, const struct address *from, const struct address *to)
{
    const int size = to->family == 4 ? 4 : 16;
    struct rtmsg header = {.rtm_family = to->family == 4 ? AF_INET : AF_INET6,
                           .rtm_dst_len = (uint8_t)(size * 8),
                           .rtm_src_len = (uint8_t)(size * 8)};
    struct nl_msg *question = nlmsg_alloc_simple(RTM_GETROUTE, 0);
    const bool sent =
        question && nlmsg_append(question, &header, sizeof header, NLMSG_ALIGNTO) == 0 &&
        nla_put(question, RTA_DST, size, to->bytes) == 0 &&
        nla_put(question, RTA_SRC, size, from->bytes) == 0 && nl_send_auto(socket, question) >= 0;
    nlmsg_free(question);
    return sent;
}

static enum way read_way(struct nl_sock *socket, struct nlmsghdr *answer, char device[IF_NAMESIZE])
{
    if (answer->nlmsg_type == NLMSG_ERROR)
        return WAY_NONE;
    if (answer->nlmsg_type != RTM_NEWROUTE || !nlmsg_valid_hdr(answer, sizeof(struct rtmsg)))
        return WAY_UNKNOWN;
    const struct rtmsg *route = nlmsg_data(answer);
    if (route->rtm_type != RTN_UNICAST)
        return route->rtm_type == RTN_LOCAL ? WAY_LOCAL : WAY_NONE;

    struct nlattr *index = nlmsg_find_attr(answer, sizeof *route, RTA_OIF);
    struct ifreq request = {.ifr_ifindex = index ? (int)nla_get_u32(index) : 0};
    if (ioctl(nl_socket_get_fd(socket), SIOCGIFNAME, &request) != 0)
        return WAY_UNKNOWN;
    memcpy(device, request.ifr_name, IF_NAMESIZE);
    return WAY_OUT;
}

enum way kernel_route(struct kernel_routes *routes, const struct address *from,
                      const struct address *to, char device[IF_NAMESIZE])
{
    if (!open_socket(routes) || !ask(routes->socket, from, to))
        return WAY_UNKNOWN;
    struct sockaddr_nl sender;
    unsigned char *data = NULL;
    const int size = nl_recv(routes->socket, &sender, &data, NULL);
    struct nlmsghdr *answer = (struct nlmsghdr *)data;
    const enum way way =
        size > 0 && nlmsg_ok(answer, size) ? read_way(routes->socket, answer, device) : WAY_UNKNOWN;
    free(data);
    return way;
}

void kernel_routes_close(struct kernel_routes *routes)
{
    nl_socket_free(routes->socket);
    routes->socket = NULL;
}
