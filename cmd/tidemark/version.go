package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/base/version"
)

type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	Connect  string `json:"connect"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func versionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Long: `Print the version, the commit that was built, and the version that the REST API reports.

Exit codes: 0 printed; 3 could not write.`,
		Example: `  tidemark version
  tidemark version --json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			b := build{version.Release, version.Commit(), version.Connect, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return report(command.OutOrStdout(), asJSON, b, b.text)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func (b build) text() string {
	var s section
	fmt.Fprintln(&s, "tidemark", b.Version)
	s.line("commit", b.Commit)
	s.line("REST API", b.Connect)
	s.line("built with", b.Go+" for "+b.Platform)
	return s.String()
}
