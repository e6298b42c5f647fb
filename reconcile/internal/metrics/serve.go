package metrics

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Serve starts the endpoints that have an address, which they may share. ready says why the operator is not.
func (m *Metrics) Serve(metricsAddress, probeAddress string, ready func() error, log *slog.Logger) (stop func(), err error) {
	muxes := map[string]*http.ServeMux{metricsAddress: http.NewServeMux(), probeAddress: http.NewServeMux()}
	muxes[metricsAddress].Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	// Liveness never depends on the API server: a restart would not bring it back.
	muxes[probeAddress].Handle("GET /healthz", probe(func() error { return nil }))
	muxes[probeAddress].Handle("GET /readyz", probe(ready))
	delete(muxes, "")
	delete(muxes, "0")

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
		server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn)}
		servers = append(servers, server)
		running.Go(func() { _ = server.Serve(listener) })
		log.Info("serving", "address", listener.Addr().String())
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
