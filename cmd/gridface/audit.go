package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/eval/audit"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/report"
)

func (a *app) auditCommand() *cobra.Command {
	var flags dataFlags
	var out string
	command := &cobra.Command{
		Use: "audit MODEL --data PATH --out DIR", Short: "List wrong labels, duplicates, people with two names, and poor faces", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error { return a.audit(c.Context(), args[0], flags, out) },
	}
	flags.addTo(command)
	command.Flags().StringVar(&out, "out", "", "a folder for findings.csv and report.html")
	return require(command, "data", "out")
}

func (a *app) audit(ctx context.Context, modelPath string, f dataFlags, out string) error {
	listPath, pagePath := filepath.Join(out, "findings.csv"), filepath.Join(out, report.FileName)
	m, settings, err := a.openModel(ctx, modelPath)
	if err != nil {
		return err
	}
	defer m.Close()
	if err := a.outputs.Claim(listPath, pagePath); err != nil {
		return err
	}
	settings.Data.MaxUnreadable = 1 // such files are findings
	people, skipped, err := a.findPeople(ctx, f)
	if err != nil {
		return err
	}
	judge := embed.NewJudge(m, f.faces().Alignment(), a.detector, settings.Video)
	defer judge.Close()
	findings, err := audit.Run(ctx, judge, people, a.progress())
	if err != nil {
		return err
	}
	for _, failure := range skipped {
		findings = append(findings, audit.PoorFile(f.root, failure))
	}
	if err := atomicfile.Write(listPath, func(w io.Writer) error { return audit.WriteCSV(w, findings) }); err != nil {
		return err
	}
	page := report.Page{Title: fmt.Sprintf("%s, audited with %s", f.root, modelPath), Headline: fmt.Sprintf("%d findings in %d photos", len(findings), people.Count())}
	page.AddFindings(judge.Loader, findings)
	if err := page.Write(pagePath); err != nil {
		return err
	}
	counts := map[audit.Kind]int{}
	for _, finding := range findings {
		counts[finding.Kind]++
	}
	return a.print(map[string]any{"photos": people.Count(), "counts": counts, "findings": listPath, "report": pagePath}, func(w io.Writer) {
		for _, kind := range audit.Kinds {
			fmt.Fprintf(w, "%-12s %d\n", kind+":", counts[kind])
		}
		fmt.Fprintf(w, "They are listed in %s; look at %s before you change anything.\n", listPath, pagePath)
	})
}
