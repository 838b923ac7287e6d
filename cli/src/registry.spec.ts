import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CONFIG_SIZE_LIMIT, modeOf } from '@tenure/config';
import { formatDuration, parseDuration } from '@tenure/text';
import { registry } from './registry';

const folder = mkdtempSync(join(tmpdir(), 'tenure-config-'));
afterAll(() => rmSync(folder, { recursive: true }));

function load(content, sources = {}) {
  const file = join(folder, 'tenure.yaml');
  writeFileSync(file, content);
  return registry.loadConfig({ file, env: {}, ...sources });
}

const CLEAN =
  'mode: enforce\nwatch:\n  namespaces: [a, "2024"]\npvLabel:\n  overwrite: true\nstuckAfter: 1h30m\nlimits:\n  concurrency: 4\n';

it('only observes unless told otherwise', () => {
  expect(load('# nothing yet\nwatch:\n')).toEqual(registry.loadConfig({ env: {} }));
  expect(registry.loadConfig({ env: {} })).toMatchObject({
    mode: 'observe',
    stuckAfter: 120_000,
    argocd: { namespaces: ['argocd'] },
  });
});

it.each([
  ['a BOM', `\ufeff${CLEAN}`],
  ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
  ['UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le')],
  ['quoted numbers and flags', CLEAN.replace(': 4', ': " 4"').replace('true', '"True"')],
  ['a name that looks like a number', CLEAN.replace('"2024"', '2024')],
  ['a list typed with commas', CLEAN.replace('[a, "2024"]', 'a, 2024, a,')],
  ['a spaced duration', CLEAN.replace('1h30m', '1h 30m')],
  ['document markers', `---\n${CLEAN}---\n`],
])('reads a file with %s as the clean one', (_, content) => {
  expect(load(content)).toEqual(load(CLEAN));
  expect(load(content)).toMatchObject({
    mode: 'enforce',
    watch: { namespaces: ['a', '2024'] },
    stuckAfter: 5_400_000,
    limits: { concurrency: 4 },
  });
});

it.each([
  ['pvLabel: {overwite: true}', 'unknown key "pvLabel.overwite"; did you mean "overwrite"?'],
  ['overwrite: true', 'unknown key "overwrite"; it belongs at pvLabel > overwrite'],
  ['mode: enfroce', 'mode cannot be "enfroce"; did you mean "enforce"?'],
  ['stuckAfter: 120', 'stuckAfter must be a duration with a unit'],
  ['watch: {namespaces: [ok, Not_Ok]}', 'watch.namespaces[1] must be a namespace name'],
  ['watch:\n  namespaces:\n    -\n', 'watch.namespaces[0] is missing'],
  ['silence: [{reason: VolumeUnlabeled}]', 'did you mean "VolumeUnlabelled"?'],
  ['silence: [{reason: VolumeUnlabelled, objcet: x}]', 'unknown key "silence[0].objcet"; did you mean "object"?'],
  ['temporal: {addresses: {prod: "localhost:7233"}}', 'must be NAMESPACE/CLUSTER'],
  ['mode: observe\nmode: enforce', 'Map keys must be unique at line 2'],
  ['mode: observe\n---\nmode: enforce', 'more than one YAML document'],
  ['- mode', 'must be a mapping'],
  [`# ${'x'.repeat(CONFIG_SIZE_LIMIT)}`, 'over the limit of 256 KiB'],
])('refuses bad config number %# with its cause', (content, message) => {
  expect(() => load(content)).toThrow(message);
});

it('lets variables override the file, and flags override both', () => {
  const env = {
    TENURE_MODE: 'observe',
    TENURE_WATCH_NAMESPACES: 'x,y',
    TENURE_SERVICES_PV_LABEL_MODE: 'enforce',
    TENURE_PORT: 'tcp://10.0.0.1:80',
  };
  const config = load(CLEAN, { env });
  expect(config.watch.namespaces).toEqual(['x', 'y']);
  expect([modeOf(config, 'pv-label'), modeOf(config, 'finalizer')]).toEqual(['enforce', 'observe']);
  expect(load(CLEAN, { env, flags: { mode: 'enforce' } }).mode).toBe('enforce');
});

it('takes a name as the text that was typed, in a file and in a variable', () => {
  const names = ['007', '1e3', '0x1f', '0o7', '12345678901234567890', 'true'];
  const list = `[${names.join(', ')}]`;
  expect(load(`watch: {namespaces: ${list}}\nnamespace: 010\nlimits: {requestsPerSecond: 1e3}`)).toMatchObject({
    watch: { namespaces: names },
    namespace: '010',
    limits: { requestsPerSecond: 1000 },
  });
  expect(registry.loadConfig({ env: { TENURE_WATCH_NAMESPACES: list } }).watch.namespaces).toEqual(names);
  expect(load('silence: [{reason: VolumeUnlabelled, object: 1.10}]').silence[0].object).toBe('1.10');
});

it('names the variable that holds a bad value', () => {
  expect(() => load(CLEAN, { env: { TENURE_STUCK_AFTER: 'soon' } })).toThrow(/^TENURE_STUCK_AFTER: stuckAfter must be/);
});

it.each(['250ms', '30s', '1m30s', '2h', '1d12h'])('reads and writes the duration %s', (text) => {
  expect(formatDuration(parseDuration(text))).toBe(text);
});

it("keeps the types in the patch of a finalizer's way out", () => {
  const load = (patch: string) => {
    const entry = `finalizers: [a], controller: { name: b }, forcing: { leaves: data, effect: c }`;
    const env = { TENURE_FINALIZERS: `[{ ${entry}, waysOut: [{ outcome: keeps, step: d, patch: ${patch} }] }]` };
    return registry.loadConfig({ env }).finalizers[0].waysOut[0].patch;
  };
  expect(load(`'{"spec":{"retain":true,"replicas":0}}'`)).toEqual({ spec: { retain: true, replicas: 0 } });
  for (const patch of ['{ spec: { retain: true } }', `'{spec'`])
    expect(() => load(patch)).toThrow(/patch must be a JSON object in quotes/);
});

it("reads the documentation's example of a catalogue entry", () => {
  const manual = readFileSync(join(import.meta.dirname, '../../docs/finalizers.md'), 'utf8');
  const [entry] = load(/```yaml\n(finalizers:[^`]+)```/.exec(manual)?.[1]).finalizers;
  expect(entry.forcing.cases).toMatchObject([{ controller: 'running', destroys: true }]);
  expect(entry.waysOut).toMatchObject([{ wakes: false }]);
  expect(entry.pausedBy.map(({ of }) => of?.name)).toEqual([undefined, 'spec.server']);
});

it.each([
  ['retry: { wak: restart }', 'unknown key "finalizers[0].retry.wak"; did you mean "wake"?'],
  ['deploys: { listd: status.resources }', 'did you mean "listed"?'],
  ['pausedBy: [{ field: spec.paused, iss: [a] }]', 'did you mean "is"?'],
  ['waitsFor: [{ owned: true, onlyDeletin: true }]', 'did you mean "onlyDeleting"?'],
  ['deleting: [{ when: [{ field: a, isNot: [] }], outcome: keeps, effect: d }]', 'isNot must name a value'],
])('names the mistake in a catalogue entry with %s', (part, message) => {
  const facts = `finalizers: [a], controller: { name: b }, forcing: { leaves: data, effect: c }`;
  expect(() => load(`finalizers: [{ ${facts}, ${part} }]`)).toThrow(message);
});

it('reads a catalogue entry with a plain pause field and a source as text', () => {
  const facts = `finalizers: [a], controller: { name: b }, forcing: { leaves: data, effect: c }`;
  const [entry] = load(`finalizers: [{ ${facts}, pausedBy: [spec.paused], source: our wiki }]`).finalizers;
  expect(entry).toMatchObject({ source: 'our wiki', pausedBy: [{ field: 'spec.paused', isNot: ['false', ''] }] });
});
