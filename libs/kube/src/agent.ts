import http from 'node:http';
import https from 'node:https';
import { checkServerIdentity, createSecureContext, type PeerCertificate } from 'node:tls';
import { HttpProxyAgent, HttpsProxyAgent } from 'hpagent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { hostOf } from './proxy';

/** The settings that decide how a connection is made. */
export interface Route {
  proxy: string | undefined;
  ca: string | undefined;
  cert: string | undefined;
  key: string | undefined;
  servername: string | undefined;
  rejectUnauthorized: boolean;
}

/** A pool of kept-alive connections to `server`. */
export function createAgent(server: URL, { proxy, ca, cert, key, servername, rejectUnauthorized }: Route): http.Agent {
  const secure = server.protocol === 'https:';
  const options = {
    keepAlive: true,
    timeout: 60_000,
    noDelay: true,
    servername,
    rejectUnauthorized,
    // Given certificates in place of a context, an agent would parse them for each connection.
    secureContext: createSecureContext({ ca, cert, key }),
    // Inside a tunnel, Node does not know the IP address that the certificate must name.
    checkServerIdentity: (_name: string, certificate: PeerCertificate) =>
      checkServerIdentity(servername ?? hostOf(server), certificate),
  };
  if (proxy === undefined) return secure ? new https.Agent(options) : new http.Agent(options);
  if (/^http/i.test(proxy)) return new (secure ? HttpsProxyAgent : HttpProxyAgent)({ ...options, proxy });
  // kubectl always lets the proxy resolve the name, which this library calls socks5h.
  const agent = new SocksProxyAgent(proxy.replace(/^socks5:/i, 'socks5h:'), options);
  // Without this the library guesses the protocol from a stack trace.
  agent.protocol = server.protocol;
  return agent;
}
