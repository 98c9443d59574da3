import type * as OpenTelemetry from "@opentelemetry/api";
import { importCommonJs } from "./commonjs.js";

/** Where every copy of OpenTelemetry's API keeps what an SDK has registered. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");

/** OpenTelemetry's API, and this package's tracer. */
export interface Tracing {
  readonly api: Pick<typeof OpenTelemetry, "context" | "trace" | "SpanKind" | "SpanStatusCode">;
  readonly tracer: OpenTelemetry.Tracer;
}

let loading: Promise<Tracing["api"]> | undefined;

/** Whether an SDK is installed. Importing the API to ask it would slow every program's start. */
export function isTracing(): boolean {
  return (globalThis as { [REGISTRY]?: { trace?: unknown } })[REGISTRY]?.trace !== undefined;
}

/** Call it only when `isTracing`. */
export async function loadTracing(): Promise<Tracing> {
  const api = await (loading ??= importCommonJs(() => import("./tracing-api.js")));
  return { api, tracer: api.trace.getTracer("kubeloom") };
}

/** Marks a span as failed. An error's message can hold anything, so only its type is given. */
export function markFailed({ api }: Tracing, span: OpenTelemetry.Span, type: string): void {
  span.setAttribute("error.type", type).setStatus({ code: api.SpanStatusCode.ERROR });
}
