/* The steps of survey_make(), in their order. SCRATCH is freed when the survey is done. */
#ifndef FABRIC_CHECK_SURVEY_SURVEY_STEPS_H
#define FABRIC_CHECK_SURVEY_SURVEY_STEPS_H

#include "survey/survey.h"
#include "util/intern.h"

/* Fills NODE's interfaces and own address. NAMES numbers the interfaces' names. */
void survey_list_interfaces(struct arena *arena, struct intern *names, struct node_view *node);

/* Fills NODE's ports, each a side port or left out, and ties them to its interfaces. MODELS numbers
 * the cards' models. */
void survey_list_ports(struct arena *arena, const struct survey *survey, struct intern *models,
                       struct node_view *node);

/* Finds the same port on every node, and fills the survey's slots. */
void survey_match_ports(struct arena *arena, struct arena *scratch, struct survey *survey);

/* Chooses the job's fabric and its ports. */
void survey_choose_fabric(struct arena *scratch, struct survey *survey);

/* Marks the interfaces that IP rules look at. */
void survey_choose_interfaces(struct arena *scratch, struct survey *survey);

#endif
