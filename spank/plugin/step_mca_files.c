/* Open MPI turns a transport off if its if_include and if_exclude are both set, even if one comes
 * from a parameter file. The files' paths are the user's to choose, so they are read in the task,
 * with the user's rights. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "site/job_environment.h"
#include "spank/plugin/plugin.h"
#include "util/file.h"

enum { FILE_LIMIT = 1 << 20 };

#define SYSTEM_FILE "openmpi-mca-params.conf"

/* Whether a line of the file NAME in the first LENGTH bytes of FOLDER sets PARAMETER. */
static bool file_sets(const char *folder, size_t length, const char *name, const char *parameter)
{
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%.*s/%s", (int)length, folder, name);
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    char *text = file_read(path, FILE_LIMIT, NULL, NULL);
    bool sets = false;
    for (const char *line = text; line && *line && !sets; line += strcspn(line, "\n")) {
        line += strspn(line, " \t\r\n");
        sets = strcspn(line, " \t=") == strlen(parameter) &&
               strncmp(line, parameter, strlen(parameter)) == 0;
    }
    free(text);
    return sets;
}

/* Which Open MPI the program will load is not known, so every likely file counts. */
static bool any_file_sets(const char *const *environment, const char *parameter)
{
    static const struct {
        const char *folders; /* the variable that lists them */
        const char *name;
    } places[] = {
        {"HOME", ".openmpi/mca-params.conf"},
        {"MPI_SYSCONFIG", SYSTEM_FILE},
        {"OPAL_PREFIX", "etc/" SYSTEM_FILE},
        {"PATH", "../etc/" SYSTEM_FILE},
    };
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        const char *folder = job_environment_get(environment, places[i].folders);
        while (folder && *(folder += strspn(folder, ":"))) {
            const size_t length = strcspn(folder, ":");
            if (file_sets(folder, length, places[i].name, parameter))
                return true;
            folder += length;
        }
    }
    return file_sets("", 0, "etc/openmpi/" SYSTEM_FILE, parameter);
}

void step_yield_to_mca_files(spank_t spank)
{
    static const struct {
        const char *variable, *rival;
    } pairs[] = {
        {"OMPI_MCA_btl_tcp_if_include", "btl_tcp_if_exclude"},
        {"OMPI_MCA_btl_openib_if_include", "btl_openib_if_exclude"},
    };
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        const char *const *environment = NULL;
        const char *variable = pairs[i].variable;
        if (spank_get_item(spank, S_JOB_ENV, &environment) == ESPANK_SUCCESS &&
            job_environment_get(environment, variable) &&
            !job_environment_chosen(environment, variable) &&
            any_file_sets(environment, pairs[i].rival))
            spank_unsetenv(spank, variable);
    }
}
