/* What a step's tasks find in their environment. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "site/job_environment.h"
#include "spank/plugin/plugin.h"
#include "spank/shared/job_directory.h"
#include "util/file.h"

enum { SCRIPT_LIMIT = 4 << 20 };

/* NULL unsets, so that no value is inherited from the job that submitted this one. */
static void set_variable(spank_t spank, const char *name, const char *value)
{
    if (value)
        spank_setenv(spank, name, value, 1);
    else
        spank_unsetenv(spank, name);
}

void step_export(spank_t spank, const struct verdict_file *file, const char *directory,
                 const char *findings)
{
    const struct path report = job_path(directory, JOB_REPORT);
    set_variable(spank, "FABRIC_CHECK_VERDICT", file->checked ? verdict_name(file->verdict) : NULL);
    set_variable(spank, "FABRIC_CHECK_FINDINGS", file->checked ? findings : NULL);
    set_variable(spank, "FABRIC_CHECK_REPORT",
                 file->checked && access(report.text, R_OK) == 0 ? report.text : NULL);
}

static void export_one(spank_t spank, const char *const *arguments, const char *name,
                       const char *value)
{
    const char *const *environment = NULL;
    if (spank_get_item(spank, S_JOB_ENV, &environment) != ESPANK_SUCCESS)
        return;
    if (!job_environment_accepts(environment, arguments, name)) {
        /* One of ours that came down from the batch script goes, now that the user contradicts it.
         */
        if (!job_environment_get(environment, name) || job_environment_chosen(environment, name))
            return;
        value = NULL;
    }
    char mark[128];
    snprintf(mark, sizeof mark, JOB_ENVIRONMENT_MARK "%s", name);
    set_variable(spank, name, value);
    set_variable(spank, mark, value);
}

/* mpirun starts the first node's ranks past every hook, so a script that mentions a variable keeps
 * it for itself. PATH is slurmd's copy, in a folder that the user cannot write to. */
static char *read_script(const char *path)
{
    const char *name = path ? strrchr(path, '/') : NULL;
    return name && strcmp(name, "/slurm_script") == 0 ? file_read(path, SCRIPT_LIMIT, NULL, NULL)
                                                      : NULL;
}

void step_export_advice(spank_t spank, const char *advice, bool batch)
{
    int count = 0;
    const char *const *arguments = NULL;
    spank_get_item(spank, S_JOB_ARGV, &count, &arguments);
    char *script = batch && count > 0 ? read_script(arguments[0]) : NULL;
    const char *const in_script[] = {script, NULL};

    char *lines = strdup(advice);
    char *rest = NULL;
    for (char *line = lines ? strtok_r(lines, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        char *value = strchr(line, '=');
        if (!value)
            continue;
        *value++ = '\0';
        export_one(spank, batch ? in_script : arguments, line, value);
    }
    free(lines);
    free(script);
}
