//! Sends traces by OTLP when the standard variables ask for that. Otherwise a span costs one check of a static.
//!
//! No span has arguments, results or SQL, since traces leave the server.

use std::{collections::HashMap, sync::OnceLock};

use futures_util::future::Either;
use opentelemetry::{
    Context, KeyValue,
    propagation::TextMapPropagator,
    trace::{FutureExt, SpanKind, Status, TraceContextExt, Tracer, TracerProvider},
};
use opentelemetry_otlp::{ExporterBuildError, Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider},
};

static TRACING: OnceLock<(SdkTracerProvider, SdkTracer)> = OnceLock::new();

/// What is known of a span when it starts.
pub struct SpanStart {
    pub name: String,
    pub kind: SpanKind,
    /// Without this, the span's parent is the one that is under way.
    pub parent: Option<RemoteParent>,
    pub attributes: Vec<(&'static str, String)>,
}

/// The W3C trace context that a client has sent.
pub struct RemoteParent {
    pub traceparent: String,
    pub tracestate: Option<String>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Starts exporting if an endpoint or the exporter is named. The library reads the other standard variables.
pub fn start() -> Result<(), ExporterBuildError> {
    let has_endpoint = variable("OTEL_EXPORTER_OTLP_ENDPOINT")
        .or(variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"))
        .is_some();
    let is_wanted = variable("OTEL_TRACES_EXPORTER")
        .map_or(has_endpoint, |names| names.split(',').any(|name| name.trim() == "otlp"));
    if !is_wanted || variable("OTEL_SDK_DISABLED").is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
        return Ok(());
    }
    let mut resource = Resource::builder().with_attribute(KeyValue::new("service.version", crate::model::VERSION));
    let is_named = variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|pairs| pairs.contains("service.name="));
    if variable("OTEL_SERVICE_NAME").is_none() && !is_named {
        resource = resource.with_service_name("lectern");
    }
    // With both encodings compiled in, the library would default to JSON, and the standard says protobuf.
    let protocol = variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL").or(variable("OTEL_EXPORTER_OTLP_PROTOCOL"));
    let protocol = match protocol.as_deref() {
        Some("http/json") => Protocol::HttpJson,
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some(other) => {
            tracing::warn!(
                protocol = other,
                "no traces are sent, since only http/protobuf and http/json are supported"
            );
            return Ok(());
        }
    };
    let exporter = SpanExporter::builder().with_http().with_protocol(protocol).build()?;
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(exporter)
        .with_resource(resource.build())
        .build();
    TRACING.get_or_init(|| (provider.clone(), provider.tracer("lectern")));
    Ok(())
}

/// Sends the spans that are still waiting.
pub fn finish() {
    if let Some(Err(error)) = TRACING.get().map(|(provider, _)| provider.shutdown()) {
        tracing::warn!(%error, "cannot send the last traces");
    }
}

/// A span that has been started, or nothing if traces are off.
pub struct Span(Option<Context>);

impl Span {
    /// Returns the span that is under way, so that a task which is started within it can go on in it.
    pub fn current() -> Self {
        Self(TRACING.get().map(|_| Context::current()))
    }

    pub fn start(describe: impl FnOnce() -> SpanStart) -> Self {
        Self(TRACING.get().map(|(_, tracer)| {
            let SpanStart {
                name,
                kind,
                parent,
                attributes,
            } = describe();
            let parent = parent.map_or_else(
                Context::current,
                |RemoteParent {
                     traceparent,
                     tracestate,
                 }| {
                    let headers = [
                        ("traceparent", traceparent),
                        ("tracestate", tracestate.unwrap_or_default()),
                    ];
                    TraceContextPropagator::new()
                        .extract(&HashMap::from(headers.map(|(name, value)| (name.to_owned(), value))))
                },
            );
            let attributes = attributes.into_iter().map(|(key, value)| KeyValue::new(key, value));
            let span = tracer.span_builder(name).with_kind(kind).with_attributes(attributes);
            parent.with_span(span.start_with_context(tracer, &parent))
        }))
    }

    /// Runs `work` within the span. The future is boxed only while traces are on, and is otherwise as it was.
    pub fn around<Work: Future>(&self, work: Work) -> impl Future<Output = Work::Output> + use<Work> {
        match &self.0 {
            None => Either::Left(work),
            Some(context) => Either::Right(Box::pin(work.with_context(context.clone()))),
        }
    }

    pub fn set_number(&self, key: &'static str, number: i64) {
        self.0
            .iter()
            .for_each(|context| context.span().set_attribute(KeyValue::new(key, number)));
    }

    /// Marks the span as failed. `cause` names the kind of failure, and is never a message.
    pub fn fail(&self, cause: &'static str) {
        if let Some(context) = &self.0 {
            context.span().set_attribute(KeyValue::new("error.type", cause));
            context.span().set_status(Status::error(""));
        }
    }
}
