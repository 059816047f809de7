package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// tracer is nil while tracing is off, which then costs nothing.
var tracer trace.Tracer

var w3c propagation.TraceContext

// StartTracing reads the standard OTEL_ variables. Without an endpoint or an
// exporter among them, tracing stays off. stop sends what is left.
func StartTracing(ctx context.Context, version string) (stop func(context.Context) error, err error) {
	exporter, err := newExporter(ctx)
	if exporter == nil || err != nil {
		return func(context.Context) error { return nil }, err
	}
	about, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "postrider"), attribute.String("service.version", version)), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w; write them as name=value, separated by commas", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(about))
	otel.SetTracerProvider(provider) // for executors
	otel.SetTextMapPropagator(w3c)
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("could not export traces", "error", err) }))
	tracer = provider.Tracer("github.com/postrider/postrider")
	return provider.Shutdown, nil
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	otlp := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	switch kind := os.Getenv("OTEL_TRACES_EXPORTER"); {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), kind == "none", kind == "" && otlp("ENDPOINT") == "":
		return nil, nil
	case kind == "console":
		return stdouttrace.New()
	case kind != "" && kind != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER: %q is not supported; give otlp, console or none", kind)
	}
	switch protocol, endpoint := otlp("PROTOCOL"), otlp("ENDPOINT"); protocol {
	case "grpc":
		return otlptracegrpc.New(ctx)
	case "", "http/protobuf", "http/json":
		// The exporter would take it, and lose every span. It is not quoted, since it may hold a password.
		if address, err := url.Parse(endpoint); endpoint != "" && (err != nil || address.Host == "") {
			return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT (or _TRACES_ENDPOINT) is not a URL; write it like http://collector:4318")
		}
		return otlptracehttp.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL: %q is not supported; give http/protobuf, http/json or grpc", protocol)
	}
}

// Span is one step of a trace. The zero Span does nothing.
type Span struct{ span trace.Span }

// Start begins a span under parent, a stored traceparent, or else under ctx.
func Start(ctx context.Context, parent, name string, kind trace.SpanKind) (context.Context, Span) {
	if tracer == nil {
		return ctx, Span{}
	}
	ctx, span := tracer.Start(w3c.Extract(ctx, propagation.MapCarrier{"traceparent": parent}), name, trace.WithSpanKind(kind))
	return ctx, Span{span}
}

// Recording reports whether attributes are worth making.
func (s Span) Recording() bool { return s.span != nil && s.span.IsRecording() }

// End ends the span, as failed unless failure is empty. Neither that nor the
// attributes may hold a secret or a payload.
func (s Span) End(failure string, attributes ...attribute.KeyValue) {
	if s.span == nil {
		return
	}
	s.span.SetAttributes(attributes...)
	if failure != "" {
		s.span.SetStatus(codes.Error, failure)
	}
	s.span.End()
}

// Extract returns ctx under the trace that a request's headers name.
func Extract(ctx context.Context, header http.Header) context.Context {
	if tracer == nil {
		return ctx
	}
	return w3c.Extract(ctx, propagation.HeaderCarrier(header))
}

// Inject passes the span of ctx on in a request's headers.
func Inject(ctx context.Context, header http.Header) {
	if tracer != nil {
		w3c.Inject(ctx, propagation.HeaderCarrier(header))
	}
}

// Parent returns the span of ctx as a traceparent to store, or "".
func Parent(ctx context.Context) string {
	if tracer == nil {
		return ""
	}
	carrier := propagation.MapCarrier{}
	w3c.Inject(ctx, carrier)
	return carrier["traceparent"]
}
