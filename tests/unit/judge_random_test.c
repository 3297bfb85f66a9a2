/* What must hold for every cluster, tried on random ones. The argument is how many. */
#include <stdlib.h>

#include "advice/advise.h"
#include "policy/sanction.h"
#include "random_cluster.h"
#include "report/report.h"

static uint64_t cluster_count = 300;

/* The nodes whose bits are set in SUBSET, in a random order. */
static const struct judgement *judge_some(int subset)
{
    struct member *members = ARENA_NEW(&cluster_arena, struct member, input.count);
    struct judge_input job = {.members = members, .settings = input.settings};
    for (uint32_t i = 0; i < input.count; i++) {
        if (!(subset >> i & 1))
            continue;
        const int place = pick((int)job.count + 1);
        members[job.count++] = members[place];
        members[place] = input.members[i];
    }
    return judge_and_advise(&cluster_arena, &job);
}

static void require(bool holds, uint64_t seed, const char *what, const struct judgement *judgement)
{
    struct buffer text = {0};
    if (holds)
        return;
    report_whole(&text, judgement, false, false);
    fputs(buffer_text(&text), stderr);
    fail_msg("seed %lu: %s", (unsigned long)seed, what);
}

static int everyone(const struct blueprint *plan)
{
    return (1 << plan->nodes) - 1;
}

TEST(a_healthy_cluster_hears_no_warning_in_whole_or_in_part)
{
    for (uint64_t seed = 1; seed <= cluster_count; seed++) {
        const struct blueprint plan = random_cluster(seed);
        const int subsets[] = {everyone(&plan), 1 + pick(everyone(&plan))};
        for (size_t i = 0; i < COUNT_OF(subsets); i++) {
            const struct judgement *judgement = judge_some(subsets[i]);
            require(judgement->verdict == VERDICT_PASS, seed, "a healthy cluster", judgement);
        }
    }
}

static bool names(const struct judgement *judgement, const char *name)
{
    for (uint32_t i = 0; i < judgement->finding_count; i++)
        for (uint32_t k = 0; judgement->findings[i].severity > SEVERITY_NOTE &&
                             k < judgement->findings[i].rank_count;
             k++)
            if (strcmp(judgement->members[judgement->findings[i].ranks[k]].name, name) == 0)
                return true;
    return false;
}

TEST(one_fault_drains_no_other_node_in_any_subset_and_order)
{
    for (uint64_t seed = 1; seed <= cluster_count / 3; seed++) {
        const struct blueprint plan = random_cluster(seed);
        const struct random_fault fault = random_fault(&plan);
        const char *faulty = node(fault.node)->node;
        set("fail_on=warning");
        for (int subset = 1; subset <= everyone(&plan); subset++) {
            if (!(subset >> (fault.node - 1) & 1))
                continue;
            const struct judgement *judgement = judge_some(subset);
            const struct grounds grounds =
                sanction_grounds(&cluster_arena, judgement, input.settings);
            for (const struct blame *blame = grounds.blames;
                 blame < grounds.blames + grounds.blame_count; blame++)
                require(!blame->broken || judgement->members[blame->rank].name == faulty, seed,
                        FORMAT("%s on %s drains another", fault.name, faulty), judgement);
            require(!fault.shows || !(subset >> (fault.witness - 1) & 1) ||
                        judgement->member_count < 3 || names(judgement, faulty),
                    seed, FORMAT("%s on %s passes", fault.name, faulty), judgement);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cluster_count = strtoull(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_healthy_cluster_hears_no_warning_in_whole_or_in_part),
        cmocka_unit_test(one_fault_drains_no_other_node_in_any_subset_and_order),
    };
    return cmocka_run_group_tests(tests, NULL, finish);
}
