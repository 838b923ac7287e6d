import { readFileSync } from 'node:fs';
import { registry } from '@tenure/cli/registry';
import { CONFIG_SIZE_LIMIT, settingPaths, variableFor } from '@tenure/config';
import { ROOT, Scratch } from '../support';

const doc = readFileSync(`${ROOT}docs/configuration.md`, 'utf8');
const rows = [...doc.matchAll(/^\| `([\w.-]+)` +\| (?:`(.*?)`)? *\| `(TENURE_\w+)`/gm)].map(
  ([, key, fallback, variable]) => ({ key, fallback, variable }),
);
const defaults = registry.loadConfig({ env: {} });

it('lists every setting once, with its variable', () =>
  expect(rows.map(({ key, variable }) => [key, variable]).sort()).toEqual(
    settingPaths(registry.schema)
      .map((path) => [path.join('.'), variableFor(path)])
      .sort(),
  ));

it.each(rows)('gives the default of $key', ({ key, fallback, variable }) => {
  const valueIn = (config) => key.split('.').reduce((value, step) => value[step], config);
  expect(valueIn(defaults)).toEqual(fallback && valueIn(registry.loadConfig({ env: { [variable]: fallback } })));
});

it('gives examples that load', async () => {
  const scratch = new Scratch('doc');
  const examples = [...(doc + readFileSync(`${ROOT}docs/finalizers.md`, 'utf8')).matchAll(/```yaml\n(.*?)```/gs)].map(
    ([, text]) => text,
  );
  expect(examples).not.toEqual([]);
  for (const text of examples)
    expect(registry.loadConfig({ file: scratch.write('a.yaml', text), env: {} })).not.toEqual(defaults);
  await scratch.remove();
});

it('states the size limit, and every variable that the NATS client reads', () => {
  expect(doc).toContain(`${CONFIG_SIZE_LIMIT / 1024} KiB`);
  const read = readFileSync(`${ROOT}libs/bus/src/address.ts`, 'utf8').match(/NATS_[A-Z]+/g);
  expect(new Set(doc.match(/NATS_[A-Z]+/g))).toEqual(new Set(['NATS_URL', ...read!]));
});

it("is right that the variables of Kubernetes' service links change nothing", () => {
  const services = ['', '_NATS', '_NAMESPACE', '_WATCHER', '_PV_LABEL'].map((suffix) => `TENURE${suffix}`);
  const links = ['SERVICE_HOST', 'SERVICE_PORT', 'SERVICE_PORT_HTTP', 'PORT', 'PORT_8080_TCP', 'PORT_8080_TCP_ADDR'];
  const env = services.flatMap((service) => links.map((link) => [`${service}_${link}`, 'tcp://127.0.0.1:8080']));
  expect(registry.loadConfig({ env: Object.fromEntries(env) })).toEqual(defaults);
});
