#include "pmix_client.h"

#include <pmix.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "deadline.h"

/* PMIx itself allows one client in a process. */
static pmix_proc_t self;

static int failed(struct error *error, const char *call, pmix_status_t status)
{
    return error_set(error, "%s failed: %s", call, PMIx_Error_string(status));
}

void pmix_client_prepare(void)
{
    /* PMIx 5's shared-memory store costs more to start than it saves here. */
    setenv("PMIX_MCA_gds", "hash", 1);
    setenv("HWLOC_PLUGINS_PATH", "/nonexistent", 1);
    setenv("HWLOC_SYNTHETIC", "pu:1", 1);
    setenv("HWLOC_COMPONENTS", "-gl,-opencl,-cuda,-nvml,-rsmi,-levelzero,synthetic,stop", 1);
}

static pmix_proc_t process(pmix_rank_t rank)
{
    pmix_proc_t other = self;
    other.rank = rank;
    return other;
}

/* Built by hand, because the macros for it differ between PMIx releases. */
static pmix_info_t switched_on(const char *key)
{
    pmix_info_t info = {.value = {.type = PMIX_BOOL, .data.flag = true}};
    snprintf(info.key, sizeof info.key, "%s", key);
    return info;
}

static bool get_number(pmix_rank_t rank, const char *key, uint32_t *number)
{
    const pmix_proc_t owner = process(rank);
    pmix_value_t *value = NULL;
    if (PMIx_Get(&owner, key, NULL, 0, &value) != PMIX_SUCCESS)
        return false;
    const bool numeric = value->type == PMIX_UINT16 || value->type == PMIX_UINT32;
    if (numeric)
        *number = value->type == PMIX_UINT16 ? value->data.uint16 : value->data.uint32;
    free(value);
    return numeric;
}

int pmix_client_connect(struct pmix_place *place, struct error *error)
{
    const pmix_status_t status = PMIx_Init(&self, NULL, 0);
    if (status != PMIX_SUCCESS)
        return failed(error, "PMIx_Init", status);
    if (!place)
        return 0;
    uint32_t local_rank = 0;
    if (!get_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, &place->size) ||
        !get_number(self.rank, PMIX_LOCAL_RANK, &local_rank))
        return error_set(error, "the launcher's PMIx server does not say where the ranks are");
    place->rank = self.rank;
    place->first_on_node = local_rank == 0;
    return 0;
}

int pmix_client_publish(const char *key, struct bytes value, struct error *error)
{
    pmix_value_t object = {.type = PMIX_BYTE_OBJECT,
                           .data.bo = {.bytes = (char *)value.data, .size = value.size}};
    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, key, &object);
    if (status != PMIX_SUCCESS)
        return failed(error, "PMIx_Put", status);
    status = PMIx_Commit();
    return status == PMIX_SUCCESS ? 0 : failed(error, "PMIx_Commit", status);
}

struct fence_result {
    int done; /* an eventfd */
    pmix_status_t status;
};

static void fence_done(pmix_status_t status, void *data)
{
    struct fence_result *result = data;
    result->status = status;
    eventfd_write(result->done, 1);
}

int pmix_client_fence(enum fence fence, int64_t deadline, struct error *error)
{
    /* PMIx does not enforce PMIX_TIMEOUT. These are static since a fence may outlive the wait. */
    static struct fence_result result = {.done = -1};
    static pmix_proc_t who;
    static pmix_info_t collect;
    const bool all = fence == FENCE_COLLECT_ALL;
    who = process(all ? PMIX_RANK_WILDCARD : self.rank);
    collect = switched_on(PMIX_COLLECT_DATA);
    if (result.done < 0)
        result.done = eventfd(0, EFD_CLOEXEC);

    const pmix_status_t status =
        PMIx_Fence_nb(&who, 1, all ? &collect : NULL, all, fence_done, &result);
    if (status == PMIX_OPERATION_SUCCEEDED)
        return 0;
    if (status != PMIX_SUCCESS)
        return failed(error, "PMIx_Fence", status);
    eventfd_t count = 0;
    if (!deadline_poll(result.done, POLLIN, deadline) || eventfd_read(result.done, &count) < 0)
        return error_set(error, "not every rank answered in time");
    return result.status == PMIX_SUCCESS ? 0 : failed(error, "PMIx_Fence", result.status);
}

int pmix_client_get(uint32_t rank, const char *key, struct buffer *value, struct error *error)
{
    const pmix_proc_t owner = process(rank);
    pmix_value_t *object = NULL;
    const pmix_status_t status = PMIx_Get(&owner, key, NULL, 0, &object);
    if (status != PMIX_SUCCESS)
        return failed(error, "PMIx_Get", status);
    const bool right = object->type == PMIX_BYTE_OBJECT;
    if (right) {
        buffer_append(value, object->data.bo.bytes, object->data.bo.size);
        free(object->data.bo.bytes);
    }
    free(object);
    return right ? 0 : failed(error, "PMIx_Get", PMIX_ERR_TYPE_MISMATCH);
}

void pmix_client_disconnect(void)
{
    PMIx_Finalize(NULL, 0);
}
