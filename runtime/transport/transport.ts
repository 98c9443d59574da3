import type { RequestInfo } from "./request-info.js";

/** HTTP headers, with names in lower case. */
export type HttpHeaders = Readonly<Record<string, string | string[] | undefined>>;

/** One HTTP request to an apiserver. It has no `verb` if its path names no resource, as `/version` does. */
export interface HttpRequest extends Partial<RequestInfo> {
  /** The HTTP method. */
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** The encoded path and query, such as `/api/v1/pods?limit=500`. */
  readonly path: string;
  /** The headers to send. */
  readonly headers: HttpHeaders;
  /** The bytes to send, if any. */
  readonly body?: Uint8Array | undefined;
  /** Aborting it fails the request, or the reading of its body, with the signal's reason. */
  readonly signal?: AbortSignal | undefined;
  /** How long a network transport waits for the whole answer, or for the headers of a `stream`. */
  readonly timeoutMs?: number | undefined;
  /** True when the body lasts indefinitely, as a watch's or a followed log's does. */
  readonly stream?: boolean | undefined;
  /** Asks for a WebSocket, as `exec` does. The answer that grants it has status 101 and no body. */
  readonly upgrade?: Upgrade | undefined;
}

/** An apiserver's answer, available once its headers are. */
export interface HttpResponse {
  /** The HTTP status code. */
  readonly status: number;
  /** The answer's headers. */
  readonly headers: HttpHeaders;
  /** Chunk borders mean nothing. Read it to the end or leave the loop, which cancels the rest. */
  readonly body: AsyncIterable<Uint8Array>;
}

/** Carries requests to an apiserver, real or fake. */
export interface Transport {
  /** The server's host and port, for logs and metrics. */
  readonly host: string;
  /** Set while no pings would notice a dead connection: how long a watch may then go unchecked. */
  readonly silenceLimitMs?: number | undefined;
  /** Resolves for every HTTP status, and rejects when no answer came. */
  send(request: HttpRequest): Promise<HttpResponse>;
  /** Whether `send` takes an `upgrade`. Only network transports do. */
  readonly upgrades?: boolean | undefined;
  /** Fails the requests in flight and refuses later ones. */
  close(): Promise<void>;
}

/** The WebSocket that a request asks for. */
export interface Upgrade {
  /** The subprotocols to offer. */
  readonly protocols: string[];
  /** Called before the first message. */
  readonly onOpen: (socket: MessageSocket) => void;
}

/** An open WebSocket. */
export interface MessageSocket {
  /** The subprotocol that the server chose. */
  readonly protocol: string;
  /** Sends one message, and calls `done` once it is written or has failed. */
  send(data: Buffer, done: (error?: Error) => void): void;
  /** Stops reading messages. */
  pause(): void;
  /** Reads messages again. */
  resume(): void;
  /** Closes at once, with no handshake. */
  terminate(): void;
  /** Hears each message, an error, or the close. */
  on(event: "message", listener: (data: Buffer) => void): void;
  on(event: "error", listener: (error: Error) => void): void;
  on(event: "close", listener: () => void): void;
}

/** Passes a request on towards the server. */
export type Send = (request: HttpRequest) => Promise<HttpResponse>;

/** Wraps every request, to log, record, retry or inject faults. */
export type Middleware = (request: HttpRequest, next: Send) => Promise<HttpResponse>;
