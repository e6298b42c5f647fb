// Command bench measures the operator's binary on control planes of its own. Run it with
// `make bench`; docs/performance.md explains the figures. It needs Linux, for /proc.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

type bench struct {
	ctx                              context.Context
	operator, released, helm, python string
	clusters, runs                   int
}

func main() {
	b := &bench{}
	flag.StringVar(&b.operator, "operator", "", "the operator's binary")
	flag.StringVar(&b.released, "released", "", "an older binary to compare render with; may be left out")
	flag.StringVar(&b.helm, "helm", "helm", "helm's binary")
	flag.StringVar(&b.python, "python", "", "a Python that has the sketchlog package")
	flag.IntVar(&b.clusters, "clusters", 1000, "size of the fleet; the large one has ten times as many")
	flag.IntVar(&b.runs, "runs", 5, "cold starts to take the median of")
	only := flag.String("only", "render,start,steady,etcd,specs,python,large", "the parts to run")
	flag.Parse()
	klog.SetLogger(logr.Discard()) // client-go goes on reading the CA files of control planes that have stopped

	var stop context.CancelFunc
	b.ctx, stop = signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := b.run(strings.Split(*only, ","))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// failure carries an error from must up to run, past the deferred clean-ups.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func (b *bench) run(names []string) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	parts := map[string]func(){"render": b.render, "start": b.coldStart, "steady": b.steadyState, "etcd": b.etcdBytes, "specs": b.largeSpecs, "python": b.pythonOperator, "large": b.largeFleet}
	fmt.Printf("%d cores, %s/%s\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	for _, name := range names {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q", name)
		}
		parts[name]()
	}
	return nil
}

func heading(format string, args ...any) { fmt.Printf("\n"+format+"\n", args...) }

func row(label, format string, args ...any) {
	fmt.Printf("  %-52s %s\n", label, fmt.Sprintf(format, args...))
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }
