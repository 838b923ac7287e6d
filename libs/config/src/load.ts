import { closeSync, openSync, readSync } from 'node:fs';
import { messageOf, systemCode, UsageError } from '@tenure/errors';
import { closest, distance } from 'fastest-levenshtein';
import { parseAllDocuments, visit, type Document } from 'yaml';
import * as z from 'zod';
import { toDotPath, type $ZodIssue } from 'zod/v4/core';

export const CONFIG_SIZE_LIMIT = 256 * 1024;

type Tree = Record<string, unknown>;
const isTree = (value: unknown): value is Tree => typeof value === 'object' && value !== null && !Array.isArray(value);

/** Reads no more than the limit, whatever the path is: it may be a pipe or a device. */
function readText(path: string): string {
  const buffer = Buffer.alloc(CONFIG_SIZE_LIMIT + 1);
  let size = 0;
  try {
    const file = openSync(path, 'r');
    for (let read = 1; read > 0 && size < buffer.length; size += read)
      read = readSync(file, buffer, size, buffer.length - size, null);
    closeSync(file);
  } catch (error) {
    const why = { ENOENT: 'no such file', EISDIR: 'it is a folder', EACCES: 'permission denied' }[
      systemCode(error) ?? ''
    ];
    throw new UsageError(`cannot read config ${path}: ${why ?? messageOf(error)}`);
  }
  if (size > CONFIG_SIZE_LIMIT)
    throw new UsageError(`config ${path} is over the limit of ${CONFIG_SIZE_LIMIT / 1024} KiB`);
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[buffer.toString('hex', 0, 2)] ?? 'utf-8';
  return new TextDecoder(encoding).decode(buffer.subarray(0, size)).replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
}

/** YAML reads `007` as 7 and `1e3` as 1000. Here each value stays as it was typed, and its setting says what it means. */
function asTyped(document: Document): Document {
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value === 'number' || typeof node.value === 'boolean') node.value = node.source;
    },
  });
  return document;
}

function parseTree(text: string, source: string): Tree {
  try {
    // A key with nothing after it reads as null, and means "not set".
    const contents = parseAllDocuments(text, { merge: true, logLevel: 'silent' }).map((document): unknown => {
      if (document.errors[0]) throw document.errors[0];
      return asTyped(document).toJS({ reviver: (_key, value: unknown) => value ?? undefined }) as unknown;
    });
    const [tree = {}, second] = contents.filter((content) => content !== undefined && content !== null);
    if (second !== undefined) throw new Error('it holds more than one YAML document');
    if (!isTree(tree)) throw new Error('it must be a mapping of keys to values, such as "mode: observe"');
    return tree;
  } catch (error) {
    throw new UsageError(`${source}: ${messageOf(error).split('\n')[0]?.replace(/:$/, '') ?? ''}`);
  }
}

function shapeOf(schema: unknown): z.ZodRawShape | undefined {
  if (schema instanceof z.ZodPrefault || schema instanceof z.ZodDefault) return shapeOf(schema.unwrap());
  if (schema instanceof z.ZodArray || schema instanceof z.ZodOptional) return shapeOf(schema.unwrap());
  if (schema instanceof z.ZodUnion)
    return Object.fromEntries(schema.options.flatMap((option) => Object.entries(shapeOf(option) ?? {})));
  return schema instanceof z.ZodObject ? schema.shape : undefined;
}

/** The path of every setting, such as `['watch', 'namespaces']`. */
export function settingPaths(schema: unknown): string[][] {
  const shape = schema instanceof z.ZodPrefault ? shapeOf(schema) : undefined;
  return shape
    ? Object.entries(shape).flatMap(([key, inner]) => settingPaths(inner).map((path) => [key, ...path]))
    : [[]];
}

/** `pvLabel.overwrite` is `TENURE_PV_LABEL_OVERWRITE`. */
export const variableFor = (path: string[]): string =>
  `TENURE_${path.join('_').replace(/[A-Z]/g, '_$&').replaceAll('-', '_').toUpperCase()}`;

function set(tree: Tree, [key = '', ...rest]: string[], value: unknown): void {
  const inner = (tree[key] = rest.length === 0 ? value : (tree[key] ?? {}));
  if (rest.length > 0 && isTree(inner)) set(inner, rest, value);
}

function fromVariable(name: string, value: string): unknown {
  if (!/^\s*[[{]/.test(value)) return value;
  const [document] = parseAllDocuments(value);
  if (!document || document.errors.length > 0) throw new UsageError(`${name} is not valid YAML or JSON`);
  return asTyped(document).toJS();
}

/** The nearest valid spelling, as the end of a message. */
export function didYouMean(word: string, valid: readonly string[]): string {
  const nearest = closest(word, valid);
  return distance(word.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, word.length / 2) || valid.length > 12
    ? `did you mean "${nearest}"?`
    : `use one of: ${valid.join(', ')}`;
}

function explain(issue: $ZodIssue, configSchema: z.ZodType): string {
  const path = toDotPath(issue.path);
  if (issue.code === 'unrecognized_keys') {
    const key = issue.keys[0] ?? '';
    const within = issue.path.reduce<unknown>(
      (schema, step) => (typeof step === 'string' ? shapeOf(schema)?.[step] : schema),
      configSchema,
    );
    const valid = Object.keys(shapeOf(within) ?? {});
    // The key may be right and its indentation wrong.
    const elsewhere = settingPaths(configSchema).filter((each) => each.at(-1) === key || each.join('.') === key);
    const hint = elsewhere.length === 1 ? `it belongs at ${elsewhere[0]?.join(' > ') ?? ''}` : didYouMean(key, valid);
    return `unknown key "${[path, key].filter(Boolean).join('.')}"; ${hint}`;
  }
  const { input } = issue;
  if (issue.code === 'invalid_value')
    return `${path} cannot be ${JSON.stringify(input)}; ${didYouMean(String(input), issue.values.map(String))}`;
  if (issue.code === 'invalid_key') return `${path}: the key ${issue.issues[0]?.message ?? 'is not valid'}`;
  if (input === undefined) return `${path} is missing`;
  return `${path} ${issue.message}${typeof input === 'string' ? ` (it is ${JSON.stringify(input.slice(0, 80))})` : ''}`;
}

/** Reads only these top-level keys from the text of a configuration file. The other settings get their defaults. */
export function readSettings<Config>(
  configSchema: z.ZodType<Config>,
  text: string,
  source: string,
  keys: readonly string[],
): Config {
  const tree = parseTree(text, source);
  const result = configSchema.safeParse(Object.fromEntries(keys.map((key) => [key, tree[key]])), { reportInput: true });
  if (result.success) return result.data;
  throw new UsageError(`${source}: ${explain(result.error.issues[0] as $ZodIssue, configSchema)}`);
}

export interface ConfigSources {
  file?: string | undefined;
  env?: NodeJS.ProcessEnv;
  /** Values from the command line, by the dotted path of their setting. */
  flags?: Record<string, unknown>;
}

/**
 * Flags override `TENURE_*` variables, which override the file. Unknown `TENURE_*` variables are ignored, because
 * Kubernetes sets some.
 */
export function loadConfig<Config>(
  configSchema: z.ZodType<Config>,
  { env = process.env, file = env.TENURE_CONFIG || undefined, flags = {} }: ConfigSources = {},
): Config {
  const tree = file === undefined ? {} : parseTree(readText(file), `config ${file}`);
  const sources = new Map<string, string>();
  for (const path of settingPaths(configSchema)) {
    const [dotted, variable] = [path.join('.'), variableFor(path)];
    const text = env[variable];
    const value = flags[dotted] ?? (text?.trim() ? fromVariable(variable, text) : undefined);
    if (value === undefined) continue;
    set(tree, path, value);
    sources.set(dotted, flags[dotted] === undefined ? variable : 'command line');
  }
  const result = configSchema.safeParse(tree, { reportInput: true });
  if (result.success) return result.data;
  const [issue] = result.error.issues as [$ZodIssue];
  const source = [...sources].find(([dotted]) => `${issue.path.join('.')}.`.startsWith(`${dotted}.`))?.[1];
  throw new UsageError(`${source ?? `config ${file ?? ''}`}: ${explain(issue, configSchema)}`);
}
