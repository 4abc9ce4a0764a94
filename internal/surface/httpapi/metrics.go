package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

// metrics are labelled by route and back end only, never by tenant or user.
type metrics struct {
	registry *prometheus.Registry
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	stored   prometheus.Counter
	degraded *prometheus.CounterVec
}

func newMetrics(e *engine.Engine) *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "remrag_http_requests_total", Help: "Requests answered."}, []string{"route", "status"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "remrag_http_request_duration_seconds", Help: "Time to answer a request.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 2.5, 12)}, []string{"route"}),
		stored: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "remrag_messages_ingested_total", Help: "Messages added through /ingest."}),
		degraded: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "remrag_degraded_queries_total", Help: "Queries answered without a source."}, []string{"source"}),
	}
	m.registry.MustRegister(m.requests, m.seconds, m.stored, m.degraded, healthCollector{e},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// serveMetrics refuses a key that is bound to a user, since the figures are everyone's.
func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	if EngineOf(r.Context()).Access().User != "" {
		s.fail(w, r, memory.Errorf(memory.ErrForbidden, "key", "it is bound to a user, and these figures are the whole server's; use /stats, or a key that is not bound"))
		return
	}
	promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func (m *metrics) observeReply(reply any) {
	switch reply := reply.(type) {
	case memory.Receipt:
		m.stored.Add(float64(reply.Added))
	case memory.Answer:
		for _, source := range reply.Degraded {
			m.degraded.WithLabelValues(source).Inc()
		}
	}
}

// observe counts and logs each request. It gives the route's pattern, since a
// path or a query can hold a user's words.
func (s *Server) observe(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
	start, route, noted := time.Now(), cmp.Or(r.Pattern, "unknown"), &statusWriter{w, http.StatusOK}
	serve(noted)
	took := time.Since(start)
	s.metrics.requests.WithLabelValues(route, strconv.Itoa(noted.status)).Inc()
	s.metrics.seconds.WithLabelValues(route).Observe(took.Seconds())
	s.cfg.Logger.Debug("request", "method", r.Method, "route", route, "status", noted.status, "took", took)
}

// A statusWriter notes a reply's status. Flush it through an [http.ResponseController].
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// A healthCollector reads the engine's health at each scrape.
type healthCollector struct{ engine *engine.Engine }

// Describe sends nothing, which leaves the collector unchecked: its parts depend on the settings.
func (healthCollector) Describe(chan<- *prometheus.Desc) {}

func (h healthCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	health := h.engine.Health(ctx)
	backlog := prometheus.NewDesc("remrag_backlog", "Work that is waiting.", []string{"queue"}, nil)
	for queue, n := range health.Backlogs {
		out <- prometheus.MustNewConstMetric(backlog, prometheus.GaugeValue, float64(n), queue)
	}
	up := prometheus.NewDesc("remrag_up", "1 if a back end works.", []string{"part"}, nil)
	for part, state := range health.Parts {
		value := 0.0
		if state == "ok" {
			value = 1
		}
		if state != "none" {
			out <- prometheus.MustNewConstMetric(up, prometheus.GaugeValue, value, part)
		}
	}
}
