/* fabric-check explain: what a finding means and how to cure it. */
#include <stdio.h>
#include <string.h>

#include "site/catalog.h"
#include "tools/commands.h"
#include "tools/options.h"
#include "util/json_text.h"
#include "util/words.h"

enum { WIDTH = 80, INDENT = 10 };

static const struct usage usage = {
    .synopsis = "explain [--json] [ID]",
    .about = "Says what the finding ID means and how to cure it. Without ID, lists all findings.",
    .options = OPTION_JSON,
    .most_operands = 1,
};

static const char *const scope_meanings[] = {
    [SCOPE_NODE] = "The node is at fault. If most of the job's nodes have the fault, the scope "
                   "is fabric, and no node is drained or excluded.",
    [SCOPE_PLACEMENT] = "The nodes are sound, but do not go together. None is drained.",
    [SCOPE_FABRIC] = "No one node is held to be at fault. None is drained or excluded.",
    [SCOPE_JOB] = "The job's own settings can cure it. No node is drained or excluded.",
};

static void print_paragraph(const char *label, const char *text)
{
    for (; text && *text; label = "") {
        size_t length = strlen(text);
        if (length > WIDTH - INDENT) {
            const char *space = memrchr(text, ' ', WIDTH - INDENT + 1);
            length = space ? (size_t)(space - text) : strcspn(text, " ");
        }
        printf("  %-*s%.*s\n", INDENT - 2, label, (int)length, text);
        text += length + (text[length] == ' ');
    }
}

static void print_entry(const struct catalog_entry *entry)
{
    printf("%s (%s, scope %s): %s\n\n", entry->id, severity_name(entry->severity),
           scope_name(entry->scope), entry->summary);
    print_paragraph("when:", entry->when);
    print_paragraph("effect:", entry->effect);
    print_paragraph("cure:", entry->admin);
    print_paragraph("scope:", scope_meanings[entry->scope]);
}

static void print_list(void)
{
    for (const struct catalog_entry *entry = catalog; entry < catalog + FINDING_COUNT; entry++)
        printf("%-22s  %-7s  %s\n", entry->id, severity_name(entry->severity), entry->summary);
    puts("\nfabric-check explain ID says more about one.");
}

static void write_json(struct buffer *out, const struct catalog_entry *entry)
{
    const char *const fields[][2] = {
        {"id", entry->id},
        {"severity", severity_name(entry->severity)},
        {"scope", scope_name(entry->scope)},
        {"summary", entry->summary},
        {"when", entry->when},
        {"effect", entry->effect},
        {"cure", entry->admin},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        buffer_printf(out, "%c\"%s\":", i ? ',' : '{', fields[i][0]);
        json_put_text(out, fields[i][1]);
    }
    buffer_puts(out, "}");
}

/* ENTRY alone, or for NULL an array of all. */
static void print_json(const struct catalog_entry *entry)
{
    struct buffer out = {0};
    if (entry)
        write_json(&out, entry);
    for (size_t i = 0; !entry && i < FINDING_COUNT; i++) {
        buffer_puts(&out, i ? "," : "[");
        write_json(&out, &catalog[i]);
    }
    printf("%s%s\n", buffer_text(&out), entry ? "" : "]");
    buffer_free(&out);
}

static int explain(const struct options *options)
{
    const char *name = options->operand_count ? options->operands[0] : NULL;
    enum finding_id id = 0;
    if (name && !catalog_find(name, &id)) {
        struct suggestion near = {.typed = name};
        for (size_t i = 0; i < FINDING_COUNT; i++)
            suggestion_offer(&near, catalog[i].id);
        return complain("there is no finding \"%s\"%s", name,
                        near.best ? suggestion_text(&near).text
                                  : "; fabric-check explain lists them");
    }
    if (options->json)
        print_json(name ? &catalog[id] : NULL);
    else if (name)
        print_entry(&catalog[id]);
    else
        print_list();
    return 0;
}

int command_explain(int argc, char **argv)
{
    struct arena arena = {0};
    const struct options options = options_parse(&arena, &usage, argc, argv);
    const int status = explain(&options);
    arena_free(&arena);
    return status;
}
