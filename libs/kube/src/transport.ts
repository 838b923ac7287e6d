import http from 'node:http';
import https from 'node:https';
import {
  abortable,
  cancelled,
  classifyKubernetes,
  classifySocket,
  onAbort,
  systemCode,
  TenureError,
  type KubernetesRequest,
} from '@tenure/errors';
import type { Credentials } from './credentials';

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

export async function readBody(response: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of response) chunks.push(chunk);
  return Buffer.concat(chunks).toString('utf8');
}

function queryString(query: Call['query'] = {}): string {
  const pairs = Object.entries(query).flatMap(([key, value]): [string, string][] =>
    value === undefined ? [] : [[key, String(value)]],
  );
  return pairs.length > 0 ? `?${new URLSearchParams(pairs).toString()}` : '';
}

async function open(
  credentials: Credentials,
  call: Call,
  userAgent: string,
  signal: AbortSignal,
): Promise<http.IncomingMessage> {
  const { agent, headers, auth } = await abortable(credentials.access(), signal);
  const { server } = credentials;
  const body = call.body === undefined ? undefined : Buffer.from(JSON.stringify(call.body));
  const options = {
    agent,
    auth,
    signal,
    method: call.method,
    path: server.pathname.replace(/\/$/, '') + call.path + queryString(call.query),
    headers: {
      ...headers,
      accept: call.accept ?? 'application/json',
      'user-agent': userAgent,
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
      request.end(body);
    });
  return send();
}

/** One exchange under one deadline, which also covers `consume`. Every failure leaves here classified. */
export async function exchange<T>(
  credentials: Credentials,
  call: Call & { timeoutMs: number },
  userAgent: string,
  consume: (response: http.IncomingMessage) => Promise<T>,
): Promise<T> {
  const peer = `the API server at ${credentials.server.origin}`;
  const connection = new AbortController();
  const release = onAbort(call.signal, () => connection.abort());
  const deadline = setTimeout(() => connection.abort(), call.timeoutMs);
  try {
    const response = await open(credentials, call, userAgent, connection.signal);
    const code = response.statusCode ?? 0;
    if (code >= 200 && code < 300) return await consume(response);
    if (code === 401) credentials.doubt();
    throw classifyKubernetes(call, {
      code,
      body: await readBody(response),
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
