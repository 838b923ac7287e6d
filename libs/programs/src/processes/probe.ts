import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';

/** One GET on a connection of its own. Unlike `fetch`, it can be given a certificate authority. */
export async function probe(
  url: string,
  options: https.RequestOptions = {},
): Promise<{ status: number; body: string }> {
  const request = (url.startsWith('https:') ? https : http).get(url, {
    agent: false,
    signal: AbortSignal.timeout(5000),
    ...options,
  });
  // A failure after the headers also ends the body, and is reported from there.
  request.on('error', () => undefined);
  const [response] = (await once(request, 'response')) as [http.IncomingMessage];
  return { status: response.statusCode ?? 0, body: await text(response) };
}
