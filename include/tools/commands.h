/* The subcommands. Each gets the arguments from its own name on, and returns the exit status. */
#ifndef FABRIC_CHECK_TOOLS_COMMANDS_H
#define FABRIC_CHECK_TOOLS_COMMANDS_H

#define VERIFY_END "verify-end"

/* Keep to the order of the help text. */
int command_show(int argc, char **argv);
int command_compare(int argc, char **argv);
int command_explain(int argc, char **argv);
int command_run(int argc, char **argv);
int command_pair(int argc, char **argv);
int command_try(int argc, char **argv);
int command_job(int argc, char **argv);
int command_status(int argc, char **argv);
int command_verify(int argc, char **argv);
int command_verify_end(int argc, char **argv);
int command_classes(int argc, char **argv);
int command_history(int argc, char **argv);
int command_capture(int argc, char **argv);
int command_doctor(int argc, char **argv);

#endif
