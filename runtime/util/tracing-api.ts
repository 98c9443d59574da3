// Bundlers differ in what a dynamic import of a CommonJS package gives, and agree on a static one.
export { context, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
