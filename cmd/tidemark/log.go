package main

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/base/logging"
	"github.com/tidemark/tidemark/internal/command/terminal"
)

const logFormatFlag = "log-format"

// logFormat is the value of --log-format and, once there is a logger, the format in use.
type logFormat string

func (f *logFormat) String() string { return string(*f) }
func (*logFormat) Type() string     { return "format" }

func (f *logFormat) Set(text string) error {
	if text != logging.Text && text != logging.JSON {
		return errors.New("use text or json")
	}
	*f = logFormat(text)
	return nil
}

func (f *logFormat) addFlag(command *cobra.Command) {
	command.Flags().Var(f, logFormatFlag, "text or json (default: the worker's "+logging.FormatKey+", or text)")
}

// logger returns a worker's logger. The flag outranks the setting.
func (f *logFormat) logger(command *cobra.Command, settings map[string]string) *slog.Logger {
	*f = cmp.Or(*f, logFormat(settings[logging.FormatKey]))
	log := logging.New(command.ErrOrStderr(), f.String())
	slog.SetDefault(log) // For libraries that use the standard logger.
	return log
}

// printFailure says why a command ends. In a JSON log that is one more event, since whoever reads it
// most needs this line.
func printFailure(command *cobra.Command, exit exitError) {
	if flag := command.Flag(logFormatFlag); flag != nil && logging.IsJSON(flag.Value.String()) {
		logging.New(command.ErrOrStderr(), logging.JSON).Error("exiting", "code", exit.code, "error", exit.cause.Error())
		return
	}
	command.PrintErrln("tidemark:", terminal.EscapeLines(exit.cause.Error()))
}
