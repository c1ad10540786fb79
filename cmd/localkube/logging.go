package main

import (
	"errors"
	"flag"
	"io"
	"strconv"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/localkube/localkube/pkg/failure"
)

// commandLogLevel is the level at which every command that localkube runs is logged.
const commandLogLevel = 2

type logOptions struct {
	flags    *pflag.FlagSet
	level    uint16
	toStderr bool
}

func (o *logOptions) addFlags(flags *pflag.FlagSet) {
	o.flags = flags
	flags.Uint16VarP(&o.level, "v", "v", 0, "log to standard error at this `level`; 2 shows every command run")
	flags.BoolVar(&o.toStderr, "alsologtostderr", false, "log to standard error, at level 2 unless -v is given")
	flags.BoolVar(&o.toStderr, "logtostderr", false, "")
	_ = flags.MarkHidden("logtostderr")
}

func (o *logOptions) enabled() bool { return o.toStderr || o.level > 0 }

// setUpLogging keeps klog, and client-go through it, silent unless the user asked.
func (a *app) setUpLogging() error {
	o := &a.logging
	for _, name := range []string{"v", "alsologtostderr"} {
		if value := a.getenv(variableFor(name)); value != "" && !o.flags.Changed(name) {
			if err := o.flags.Set(name, value); err != nil {
				return failure.Usage.Errorf("%s: %w", variableFor(name), err)
			}
		}
	}
	level, destination := int(o.level), io.Discard
	if o.toStderr && !o.flags.Changed("v") {
		level = commandLogLevel
	}
	if o.enabled() {
		destination = a.stderr
	}
	options := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(options)
	klog.SetOutput(destination)
	return errors.Join(
		options.Set("v", strconv.Itoa(level)),
		options.Set("logtostderr", "false"),
		options.Set("stderrthreshold", "FATAL"),
		options.Set("one_output", "true"),
	)
}
