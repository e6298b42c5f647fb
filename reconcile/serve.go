package reconcile

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"sketchlog.io/operator/crds"
)

// serve starts the metrics and probe endpoints that are asked for. They may share an address.
func (o *Operator) serve() (stop func(), err error) {
	muxes := map[string]*http.ServeMux{}
	handle := func(address, pattern string, handler http.Handler) {
		if address == "" || address == "0" {
			return
		}
		if muxes[address] == nil {
			muxes[address] = http.NewServeMux()
		}
		muxes[address].Handle(pattern, handler)
	}
	handle(o.config.MetricsBindAddress, "GET /metrics", o.metrics.Handler())
	// Liveness never depends on the API server: a restart would not bring it back.
	handle(o.config.HealthProbeBindAddress, "GET /healthz", probe(func() error { return nil }))
	handle(o.config.HealthProbeBindAddress, "GET /readyz", probe(o.ready))

	var servers []*http.Server
	var running sync.WaitGroup
	stop = func() {
		for _, server := range servers {
			_ = server.Close()
		}
		running.Wait()
	}
	for address, mux := range muxes {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			stop()
			return nil, fmt.Errorf("cannot serve metrics or probes: %w", err)
		}
		server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(o.config.Logger.Handler(), slog.LevelWarn)}
		servers = append(servers, server)
		running.Go(func() { _ = server.Serve(listener) })
		o.config.Logger.Info("serving", "address", listener.Addr().String())
	}
	return stop, nil
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}

// ready is nil for a standby, and for a leader that can see all that it must.
func (o *Operator) ready() error {
	if cache := o.cache.Load(); cache != nil {
		return cache.Err()
	}
	return nil
}

func (o *Operator) countClusters(phase crds.Phase) (count int) {
	if cache := o.cache.Load(); cache != nil {
		for _, cluster := range cache.Clusters() {
			if cluster.Status.Phase == phase || cluster.Status.Phase == "" && phase == crds.PhasePending {
				count++
			}
		}
	}
	return count
}
