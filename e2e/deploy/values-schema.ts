// The chart's files that follow from the configuration's schema and the catalogue. `npm run chart:schema` writes them.
import { readFileSync } from 'node:fs';
import { registry } from '@tenure/cli/registry';
import { formatDuration } from '@tenure/text';
import * as z from 'zod';
import { followedPatterns } from './followed-kinds';

/** The chart sets these from its own values. */
const FILLED_IN = ['mode', 'services', 'namespace', 'sweeps'];

function configSchema() {
  const { properties } = z.toJSONSchema(registry.schema, {
    io: 'input',
    target: 'draft-7',
    override({ jsonSchema: node, path }) {
      delete node.default;
      // Entries test fields against numbers and flags, which the loader reads as text. Elsewhere, text must be quoted,
      // because Helm turns the name `no` into `false`, and `0123` into `83`.
      if (path.includes('finalizers') && node.type === 'string' && !node.pattern && !node.enum)
        Object.assign(node, { type: ['string', 'number', 'boolean'] });
    },
  });
  for (const key of FILLED_IN) delete properties[key];
  return { type: 'object', additionalProperties: false, properties };
}

/** Makes each duration below `node` a text, and gives the limits that the text's pattern cannot express. */
function takeDurations(node, path: string[] = []): [string, object][] {
  return Object.entries<z.core.JSONSchema.JSONSchema>(node.properties ?? {}).flatMap(([key, setting]) => {
    if (setting.format !== 'duration') return takeDurations(setting, [...path, key]);
    node.properties[key] = { $ref: '#/definitions/duration' };
    const { minimum: leastMs, maximum: mostMs } = setting;
    const range = `${leastMs > 0 ? `at least ${formatDuration(leastMs)} and ` : ''}at most ${formatDuration(mostMs)}`;
    return [[[...path, key].join('.'), { leastMs, mostMs, range }]];
  });
}

/** By their paths in the chart. The rest of values.schema.json is written by hand. */
export function generatedFiles(chart: string): Record<string, object> {
  const values = JSON.parse(readFileSync(`${chart}/values.schema.json`, 'utf8'));
  values.properties.config = configSchema();
  const limits = Object.fromEntries(takeDurations(values.properties.config));
  return {
    'values.schema.json': values,
    'files/duration-limits.json': limits,
    'files/followed-kinds.json': followedPatterns(`${chart}/../../..`),
  };
}
