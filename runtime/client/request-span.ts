import type { HttpRequest, HttpResponse, Transport } from "../transport/transport.js";
import { typeOfError } from "../util/errors.js";
import { loadTracing, markFailed } from "../util/tracing.js";

/**
 * Sends one attempt at a request as a child of the active span, which lasts until the headers come.
 * Work that nobody traces, such as renewing a Lease, gets no span. Nor does a watch, which outlives
 * whoever began it.
 */
export async function sendInSpan(
  transport: Transport,
  request: HttpRequest,
): Promise<HttpResponse> {
  const tracing = await loadTracing();
  const { api, tracer } = tracing;
  const { method, verb, group, resource, namespace, name } = request;
  if (verb === "watch" || !api.trace.getActiveSpan()) return transport.send(request);

  // A query, or the path below a proxy, can hold a command or a token. So no URL is recorded.
  const subresource = request.subresource?.split("/", 1)[0];
  const target = [resource, subresource].filter(Boolean).join("/");
  const span = tracer.startSpan(verb ? `${verb} ${target}` : method, {
    kind: api.SpanKind.CLIENT,
    attributes: {
      "http.request.method": method,
      "k8s.namespace.name": namespace,
      "kubeloom.server": transport.host,
      "kubeloom.request.verb": verb,
      "kubeloom.request.group": group,
      "kubeloom.request.resource": resource,
      "kubeloom.request.subresource": subresource,
      "kubeloom.object.name": name,
    },
  });
  // The apiserver reads only this format. The SDK's propagator might use another, or add baggage.
  const { traceId, spanId, traceFlags, traceState } = span.spanContext();
  const headers = {
    ...request.headers,
    traceparent: `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, "0")}`,
    tracestate: traceState?.serialize() || undefined,
  };
  try {
    const response = await transport.send({ ...request, headers });
    span.setAttribute("http.response.status_code", response.status);
    if (response.status >= 400) markFailed(tracing, span, String(response.status));
    return response;
  } catch (error) {
    markFailed(tracing, span, typeOfError(error));
    throw error;
  } finally {
    span.end();
  }
}
