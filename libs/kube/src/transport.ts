import http from 'node:http';
import https from 'node:https';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { cancelled, onAbort } from '@tenure/async';
import { classifyKubernetes, classifySocket, systemCode, TenureError, type KubernetesRequest } from '@tenure/errors';
import type { Access, Credentials } from './credentials';

/** However steadily an answer arrives, it is given up after this long. */
const LONGEST_READ_MS = 10 * 60_000;

export interface Call extends KubernetesRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string | undefined;
  signal?: AbortSignal | undefined;
  timeoutMs?: number | undefined;
  decidedAt?: number | undefined;
}

const isRead = ({ method, query }: Call): boolean => method === 'GET' && !query?.watch;

/** Resolves to `undefined`, and closes the connection, if the body is longer than `maxBytes`. */
export function readAtMost(body: Readable, maxBytes: number): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    body.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= maxBytes) return void chunks.push(chunk);
      resolve(undefined);
      body.destroy();
    });
    body.on('end', () => resolve(Buffer.concat(chunks))).on('error', reject);
  });
}

export const readText = async (body: Readable): Promise<string> => String(await readAtMost(body, Infinity));

/** `pipeline` hands a failure of either stream to the reader of the last. */
const bodyOf = (response: http.IncomingMessage): Readable =>
  response.headers['content-encoding'] === 'gzip'
    ? pipeline(response, createGunzip({ chunkSize: 64 * 1024 }), () => undefined)
    : response;

function queryString(query: Call['query'] = {}): string {
  const pairs = Object.entries(query).flatMap(([key, value]): [string, string][] =>
    value === undefined ? [] : [[key, String(value)]],
  );
  return pairs.length > 0 ? `?${new URLSearchParams(pairs).toString()}` : '';
}

/** `onSend` is given the way to break off each request that is sent. */
function open(
  server: URL,
  { agent, headers, compress }: Access,
  call: Call,
  userAgent: string,
  onSend: (breakOff: () => void) => void,
): Promise<http.IncomingMessage> {
  const body = call.body === undefined ? undefined : Buffer.from(JSON.stringify(call.body));
  const options = {
    agent,
    method: call.method,
    path: server.pathname.replace(/\/$/, '') + call.path + queryString(call.query),
    headers: {
      ...headers,
      accept: call.accept ?? 'application/json',
      'user-agent': userAgent,
      ...(compress && isRead(call) && { 'accept-encoding': 'gzip' }),
      ...(body && { 'content-type': call.contentType ?? 'application/json', 'content-length': body.length }),
    },
  };
  const send = (): Promise<http.IncomingMessage> =>
    new Promise((resolve, reject) => {
      let mayResend = call.method === 'GET';
      const request = (server.protocol === 'http:' ? http : https).request(server, options, (response) => {
        mayResend = false;
        resolve(response);
      });
      request.on('error', (error) => {
        // The server may close an idle connection just as we reuse it. Only a read is safe to send again.
        if (mayResend && request.reusedSocket && systemCode(error) === 'ECONNRESET') resolve(send());
        else reject(error);
      });
      request.end(body);
      onSend(() => {
        mayResend = false;
        request.destroy(cancelled());
        // A request that still waits for its tunnel has no socket, and would not report that it was destroyed.
        reject(cancelled());
      });
    });
  return send();
}

/**
 * One exchange under one deadline, which also covers `consume`. A read's deadline starts afresh whenever more of its
 * answer arrives, so that a slow link is no failure. Every failure leaves here classified.
 */
export async function exchange<T>(
  { server, proxy }: Credentials,
  access: Access,
  call: Call & { timeoutMs: number },
  userAgent: string,
  consume: (body: Readable, headers: http.IncomingHttpHeaders) => Promise<T>,
): Promise<T> {
  let breakOff: (() => void) | undefined;
  const release = onAbort(call.signal, () => breakOff?.());
  let timedOut = false as boolean;
  const deadline = setTimeout(() => {
    timedOut = true;
    breakOff?.();
  }, call.timeoutMs);
  const extendUntil = performance.now() + LONGEST_READ_MS;
  try {
    call.signal?.throwIfAborted();
    const response = await open(server, access, call, userAgent, (latest) => (breakOff = latest));
    const body = bodyOf(response);
    if (isRead(call)) body.on('data', () => performance.now() < extendUntil && deadline.refresh());
    const code = response.statusCode ?? 0;
    if (code >= 200 && code < 300) return await consume(body, response.headers);
    if (code === 401) access.rejected();
    throw classifyKubernetes(call, {
      code,
      body: await readText(body),
      retryAfter: response.headers['retry-after'],
    });
  } catch (error) {
    if (call.signal?.aborted) throw cancelled();
    const peer = `the API server at ${server.origin}${proxy ? ` through the proxy ${proxy}` : ''}`;
    if (!timedOut) throw classifySocket(peer, error);
    throw new TenureError(
      'Transient',
      'Timeout',
      `cannot ${call.action}: no answer from ${peer} within ${call.timeoutMs / 1000} s`,
    );
  } finally {
    clearTimeout(deadline);
    release();
  }
}
