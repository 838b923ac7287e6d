import http from 'node:http';
import https from 'node:https';
import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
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
export async function readAtMost(body: AsyncIterable<Buffer>, maxBytes: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function* bodyOf(response: http.IncomingMessage, onProgress: () => void): AsyncGenerator<Buffer> {
  // `pipeline` hands a failure of either stream to the reader of the last.
  const body: AsyncIterable<Buffer> =
    response.headers['content-encoding'] === 'gzip'
      ? pipeline(response, createGunzip({ chunkSize: 64 * 1024 }), () => undefined)
      : response;
  for await (const chunk of body) {
    onProgress();
    yield chunk;
  }
}

function queryString(query: Call['query'] = {}): string {
  const pairs = Object.entries(query).flatMap(([key, value]): [string, string][] =>
    value === undefined ? [] : [[key, String(value)]],
  );
  return pairs.length > 0 ? `?${new URLSearchParams(pairs).toString()}` : '';
}

async function open(
  server: URL,
  { agent, headers, compress }: Access,
  call: Call,
  userAgent: string,
  signal: AbortSignal,
): Promise<http.IncomingMessage> {
  const body = call.body === undefined ? undefined : Buffer.from(JSON.stringify(call.body));
  const options = {
    agent,
    signal,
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
      let answered = false;
      const request = (server.protocol === 'http:' ? http : https).request(server, options, (response) => {
        answered = true;
        resolve(response);
      });
      request.on('error', (error) => {
        // The server may close an idle connection just as we reuse it. Only a read is safe to send again.
        if (!answered && request.reusedSocket && call.method === 'GET' && systemCode(error) === 'ECONNRESET')
          resolve(send());
        else reject(error);
      });
      // A request that still waits for its tunnel has no socket, and would not report that it was aborted.
      request.once(
        'close',
        onAbort(signal, () => reject(cancelled())),
      );
      request.end(body);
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
  consume: (body: AsyncIterable<Buffer>, headers: http.IncomingHttpHeaders) => Promise<T>,
): Promise<T> {
  const peer = `the API server at ${server.origin}${proxy ? ` through the proxy ${proxy}` : ''}`;
  const connection = new AbortController();
  const release = onAbort(call.signal, () => connection.abort());
  const deadline = setTimeout(() => connection.abort(), call.timeoutMs);
  const extendUntil = isRead(call) ? performance.now() + LONGEST_READ_MS : 0;
  try {
    const response = await open(server, access, call, userAgent, connection.signal);
    const body = bodyOf(response, () => performance.now() < extendUntil && deadline.refresh());
    const code = response.statusCode ?? 0;
    if (code >= 200 && code < 300) return await consume(body, response.headers);
    if (code === 401) access.rejected();
    throw classifyKubernetes(call, {
      code,
      body: await text(body),
      retryAfter: response.headers['retry-after'],
    });
  } catch (error) {
    if (call.signal?.aborted) throw cancelled();
    if (!connection.signal.aborted) throw classifySocket(peer, error);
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
