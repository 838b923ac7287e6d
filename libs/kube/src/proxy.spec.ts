import { proxyFor } from './proxy';

const PROXY = 'http://proxy.example:3128';

it.each([
  ['https://api.corp.example', '', true],
  ['https://api.corp.example', '*', false],
  ['https://api.corp.example', 'other, CORP.example ,', false],
  ['https://api.corp.example', '.corp.example', false],
  ['https://api.corp.example', '*.corp.example', false],
  ['https://corp.example', 'corp.example', false],
  ['https://corp.example', '.corp.example', true],
  ['https://api.corp.example', 'orp.example', true],
  ['https://api.corp.example', 'corp.example:443', false],
  ['https://api.corp.example:6443', 'corp.example:443', true],
  ['https://10.96.0.1', '10.96.0.0/12', false],
  ['https://10.112.0.1', '10.96.0.0/12', true],
  ['https://10.96.0.1', '10.96.0.1', false],
  ['https://10.96.0.1', '0.1,10.0.0.0/99,10.0.0.0/', true],
  ['https://[fd00::1]:6443', 'fd00::/8', false],
  ['https://[fd00::1]:6443', '[fd00:0::1]:6443', false],
  ['https://localhost:6443', '', false],
  ['https://127.0.0.9', '', false],
  ['https://[::1]', '', false],
  ['http://api.corp.example', '', false],
])('%s with NO_PROXY=%j goes through HTTPS_PROXY: %s', (server, NO_PROXY, proxied) =>
  expect(proxyFor(new URL(server), undefined, { HTTPS_PROXY: PROXY, NO_PROXY })).toBe(proxied ? PROXY : undefined),
);
