import { readFileSync } from 'node:fs';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import { credsAuthenticator, type NodeConnectionOptions } from '@nats-io/transport-node';
import { UsageError } from '@tenure/errors';

export interface BusAddress {
  /** Host and port only, so it is safe to print. */
  label: string;
  /** The JetStream domain, if it is not the server's own. */
  domain?: string | undefined;
  /** False for a login that may make no consumer. It asks for each message, which is slower. */
  mayConsume?: boolean;
  /** Called for each connection, so that rotated files are read again. */
  options(): NodeConnectionOptions;
}

function parseUrl(text: string): URL {
  const full = text.includes('://') ? text : `nats://${text}`;
  const url = URL.canParse(full) ? new URL(full) : undefined;
  // The value is not repeated, because it may hold a password.
  if (
    !url?.hostname ||
    !['nats:', 'tls:'].includes(url.protocol) ||
    /%(?![0-9a-f]{2})/i.test(url.username + url.password)
  ) {
    throw new UsageError('the NATS address must look like nats://HOST:PORT or tls://HOST:PORT');
  }
  return url;
}

function fileFrom(env: NodeJS.ProcessEnv, variable: string): string | undefined {
  const path = env[variable];
  if (!path) return undefined;
  try {
    return readFileSync(path, 'utf8');
  } catch {
    throw new UsageError(`${variable} names ${path}, which cannot be read`);
  }
}

/** The client gives Node no name for a server that it dials by IP address, and Node then expects `localhost`. */
function identityCheck(urls: URL[]): (name: string, certificate: PeerCertificate) => Error | undefined {
  const hosts = urls.map(({ hostname }) => hostname.replace(/^\[|\]$/g, ''));
  return (name, certificate) => {
    const faults = (name === 'localhost' ? hosts : [name]).map((host) => checkServerIdentity(host, certificate));
    return faults.every(Boolean) ? faults[0] : undefined;
  };
}

/** One URL or several with commas. Credentials come from the URL, or from the variables that the `nats` command uses. */
export function parseBusAddress(text: string, env: NodeJS.ProcessEnv = process.env): BusAddress {
  const urls = text.split(',').map((each) => parseUrl(each.trim()));
  const servers = urls.map(({ hostname, port }) => `${hostname}:${port || '4222'}`);
  const [name, password] = [urls[0]?.username, urls[0]?.password].map((part) => decodeURIComponent(part ?? ''));
  const login = password ? { user: name, pass: password } : name ? { token: name } : undefined;
  const options = (): NodeConnectionOptions => {
    const [creds, ca, cert, key] = ['NATS_CREDS', 'NATS_CA', 'NATS_CERT', 'NATS_KEY'].map((variable) =>
      fileFrom(env, variable),
    );
    const tls = { ca, cert, key, checkServerIdentity: identityCheck(urls) };
    return {
      servers,
      ...(login ??
        (env.NATS_TOKEN
          ? { token: env.NATS_TOKEN }
          : { user: env.NATS_USER || undefined, pass: env.NATS_PASSWORD || undefined })),
      ...(creds && { authenticator: credsAuthenticator(Buffer.from(creds)) }),
      ...((ca || cert || urls.some(({ protocol }) => protocol === 'tls:')) && { tls }),
    };
  };
  options();
  return { label: servers.join(', '), options };
}

/** The chart's gateway is a leaf node beside NATS, which passes on only the requests that a login may make. */
export const gatewayAt = (label: string, servers: string, user: string, pass: string): BusAddress => ({
  label,
  domain: 'gateway',
  mayConsume: false,
  options: () => ({ servers, user, pass }),
});
