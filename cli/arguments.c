#include "cli/arguments.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/say.h"

/* getopt's codes for long options, clear of any letter. */
enum {
    HELP_CODE = 'h',
    FIRST_REQUEST_CODE = 256,
    FIRST_FLAG_CODE = 512
};

static void print_flag(const struct rf_flag_entry *flag)
{
    struct rf_text text = RF_TEXT(64);

    if (flag->letter)
        rf_text_add(&text, "-%c, ", flag->letter);
    rf_text_add(&text, "--%s%s%s", flag->name, flag->argument ? "=" : "",
                flag->argument ? flag->argument : "");
    printf("  %-28s %s\n", text.data, flag->help);
}

static void print_help(const struct rf_syntax *syntax)
{
    printf("usage: %s\n\n", syntax->usage);
    for (int i = 0; syntax->takes_request && i < RF_OPTION_COUNT; i++)
        print_flag(&(struct rf_flag_entry){rf_options[i].name, 0, rf_options[i].argument,
                                           rf_options[i].help});
    for (size_t i = 0; i < syntax->flag_count; i++)
        print_flag(&syntax->flags[i]);
}

static void build_tables(const struct rf_syntax *syntax, struct option *options,
                         struct rf_text *letters)
{
    rf_text_add(letters, "%s:h", syntax->takes_command ? "+" : "");
    *options++ = (struct option){"help", no_argument, NULL, HELP_CODE};
    for (int i = 0; syntax->takes_request && i < RF_OPTION_COUNT; i++)
        *options++ =
            (struct option){rf_options[i].name, required_argument, NULL, FIRST_REQUEST_CODE + i};
    for (size_t i = 0; i < syntax->flag_count; i++) {
        const struct rf_flag_entry *flag = &syntax->flags[i];

        *options++ = (struct option){flag->name, flag->argument ? required_argument : no_argument,
                                     NULL, FIRST_FLAG_CODE + (int)i};
        if (flag->letter)
            rf_text_add(letters, "%c%s", flag->letter, flag->argument ? ":" : "");
    }
}

static int refuse_option(const struct option *options, const char *word, const char *command)
{
    struct rf_nearest nearest = {.typed = {word, strcspn(word, "=")}};

    if (optopt >= FIRST_FLAG_CODE)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%.*s takes no value", RF_SHOWN(nearest.typed));
    if (optopt)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "no option -%c; see rankfit %s --help", optopt, command);
    rf_span_skip(&nearest.typed, "--");
    for (const struct option *option = options; option->name; option++)
        rf_nearest_offer(&nearest, option->name);
    if (nearest.word)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "no option --%.*s; did you mean --%s?",
                       RF_SHOWN(nearest.typed), nearest.word);
    return RF_QUIT(RF_EXIT_BAD_INPUT, "no option --%.*s; see rankfit %s --help",
                   RF_SHOWN(nearest.typed), command);
}

static void store(const struct rf_syntax *syntax, int code, struct rf_arguments *arguments)
{
    for (size_t i = 0; i < syntax->flag_count; i++)
        if (code == syntax->flags[i].letter || code == FIRST_FLAG_CODE + (int)i)
            arguments->flags[i] = optarg ? optarg : "";
    if (code >= FIRST_REQUEST_CODE && code < FIRST_REQUEST_CODE + RF_OPTION_COUNT)
        arguments->request[code - FIRST_REQUEST_CODE] = optarg;
}

bool rf_arguments_parse(const struct rf_syntax *syntax, int argc, char **argv,
                        struct rf_arguments *arguments, int *status)
{
    struct option options[RF_OPTION_COUNT + RF_MAX_FLAGS + 2] = {0};
    struct rf_text letters = RF_TEXT(2 * RF_MAX_FLAGS + 4);
    int code;

    *arguments = (struct rf_arguments){0};
    *status = RF_EXIT_DONE;
    build_tables(syntax, options, &letters);
    while ((code = getopt_long(argc, argv, letters.data, options, NULL)) != -1) {
        if (code == HELP_CODE) {
            print_help(syntax);
        } else if (code == ':') {
            *status = RF_QUIT(RF_EXIT_BAD_INPUT, "%.60s needs a value", argv[optind - 1]);
        } else if (code == '?') {
            *status = refuse_option(options, argv[optind - 1], argv[0]);
        } else {
            store(syntax, code, arguments);
            continue;
        }
        return false;
    }
    arguments->operands = argv + optind;
    if (!syntax->takes_command && argc - optind > syntax->most_operands)
        *status = RF_QUIT(RF_EXIT_BAD_INPUT, "unexpected argument '%.60s'; see rankfit %s --help",
                          argv[optind + syntax->most_operands], argv[0]);
    return *status == RF_EXIT_DONE;
}

/* A bare number has no clear unit, and 6m could be minutes or months. */
double rf_age_read(const char *text)
{
    static const double units[] = {3600, 86400, 7 * 86400};
    struct rf_span number = rf_span_trim(rf_span_of(text));
    uint32_t count, unit;

    if (!number.length--)
        return NAN;
    return rf_span_to_choice((struct rf_span){number.at + number.length, 1}, "h|d|w", &unit) &&
                   rf_span_to_count(number, UINT32_MAX, &count)
               ? count * units[unit]
               : NAN;
}
