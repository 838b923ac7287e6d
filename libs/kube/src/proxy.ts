import { BlockList, isIP } from 'node:net';
import { UsageError } from '@tenure/errors';

const LOOPBACK = ['127.0.0.0/8', '::1'];

/** An IPv6 address without the brackets that a URL puts around it. */
export const hostOf = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, '');

const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 6 ? 'ipv6' : 'ipv4');

function inRange(host: string, address: string, bits?: string): boolean {
  const most = isIP(address) === 6 ? 128 : 32;
  if (!isIP(host) || !/^\d+$/.test(bits ?? '0') || Number(bits) > most) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(bits ?? most), familyOf(address));
  return range.check(host, familyOf(host));
}

/** One entry of NO_PROXY, as Go reads it. The libraries for Node differ: they know no ranges, or no subdomains. */
function exempts(entry: string, server: URL): boolean {
  const host = hostOf(server);
  const [, name = entry, port] = /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (port !== undefined && port !== (server.port || (server.protocol === 'https:' ? '443' : '80'))) return false;
  const [address = '', bits] = name.split('/');
  if (isIP(address)) return inRange(host, address, bits);
  if (entry === '*') return true;
  return !isIP(host) && (host === name || host.endsWith(name.replace(/^(\*?\.)?/, '.')));
}

/** The value is not repeated in the error, because it may hold a password. */
function checked(url: string, source: string): string {
  if (!/^(https?|socks5h?):\/\//i.test(url) || !URL.canParse(url))
    throw new UsageError(`${source} must be an http://, https:// or socks5:// URL`);
  return url;
}

/** The proxy that kubectl would use for `server`: the kubeconfig's, or else the one that the environment names. */
export function proxyFor(server: URL, configured: string | undefined, env: NodeJS.ProcessEnv): string | undefined {
  if (configured) return checked(configured, "the kubeconfig's proxy-url");
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = read(variable);
  if (!proxy || server.hostname === 'localhost') return undefined;
  const exempt = [...LOOPBACK, ...read('NO_PROXY').split(',')].map((entry) => entry.trim().toLowerCase());
  if (exempt.some((entry) => entry !== '' && exempts(entry, server))) return undefined;
  return checked(proxy.includes('://') ? proxy : `http://${proxy}`, variable);
}
