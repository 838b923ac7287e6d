// Picks from a controller's log what it says about one object. Previews repeat the same names in many namespaces, so a
// name alone is weak evidence.
import { uniqueBy } from '@tenure/findings';
import { groupOf } from '@tenure/kube';
import { quote } from '@tenure/text';
import type { Item } from '../read/item';
import type { LogEntry } from './entries';

const MOST_QUOTED = 3;
/** A name that is longer than this is no ordinary word. */
const LONG_NAME = 15;
/** A failed try logs its other lines within this time of its error. */
const SAME_TRY_MS = 900;
/** How far a node's clock may be behind the API server's. */
const SKEW_MS = 60_000;

const NAMESPACE_FIELD =
  /(?:namespace|\bns)\\?["']?\s?[:=]\s?\\?["']?([a-z0-9][a-z0-9-]*)|namespaces?[/ ]\\?"?([a-z0-9][a-z0-9-]*)/gi;
/** Errors that stop a controller from working on any object. */
const STOPS_EVERYTHING =
  /failed to (list|watch) |failed to wait for .*caches? to sync|Informer to sync|no matches for kind|(error retrieving|failed to (update|renew)) (resource lock|lock|lease)/i;

/** Whether a text has this name as a whole, and not as a part of a longer name. */
export function hasName(text: string, name: string): boolean {
  for (let at = text.indexOf(name); at >= 0; at = text.indexOf(name, at + 1)) {
    const [before, after] = [text.slice(Math.max(0, at - 2), at), text.slice(at + name.length, at + name.length + 2)];
    if (!/\w[.-]?$/.test(before) && !/^[.-]?\w/.test(after)) return true;
  }
  return false;
}

/** Whether a line has the name and the namespace in one word, as Go, Rust and Java operators write them. */
function hasKey(line: string, name: string, namespace: string): boolean {
  const dotted = line.split(/[^a-z0-9.-]+/).map((word) => `${word}.`);
  return (
    hasName(line, `${namespace}/${name}`) ||
    dotted.some((word) => word === `${name}.${namespace}.` || word.startsWith(`${namespace}.${name}.`))
  );
}

/** `surely` if the entry names the object with its namespace, and `perhaps` if it only has the name somewhere. */
function concerns({ subject, line }: LogEntry, { type, object: { metadata } }: Item): 'surely' | 'perhaps' | undefined {
  const { name, namespace, uid } = metadata;
  const group = groupOf(type.apiVersion);
  if (subject) {
    const isSame = subject.name === name && (namespace === undefined || subject.namespace === namespace);
    return isSame && (subject.kind ?? type.kind) === type.kind && (subject.group ?? group) === group
      ? 'surely'
      : undefined;
  }
  if (line.includes(uid)) return 'surely';
  if (!line.includes(name)) return undefined;
  if (namespace !== undefined && hasKey(line, name, namespace)) return 'surely';
  // The object may be named like a namespace, so its name must also stand somewhere else in the line.
  const rest = line.replace(NAMESPACE_FIELD, '').replaceAll(`${name}/`, '/');
  if (!hasName(rest, name)) return undefined;
  const kinds = [type.kind.toLowerCase(), type.plural];
  const leads = rest.toLowerCase().split(name).slice(0, -1);
  // A short name may also be a word of the message, so it counts for certain only after its kind, or as a name.
  const isIntroduced = leads.some((text) =>
    [...kinds, 'name', 'key'].some((word) => text.replace(/[\s"'\\:=/[]{1,6}$/, '').endsWith(word)),
  );
  if (namespace === undefined) return isIntroduced || name.length > LONG_NAME ? 'surely' : 'perhaps';

  const stated = [...line.matchAll(NAMESPACE_FIELD)].map(([, one, other]) => one ?? other);
  const isOfAnother =
    (stated.length > 0 && !stated.includes(namespace)) ||
    line.split(/[^a-z0-9/.-]+/).some((word) => word.startsWith(`${namespace}/`)) ||
    leads.some((text) => text.endsWith('/') && !kinds.some((kind) => text.endsWith(`${kind}/`)));
  if (isOfAnother) return undefined;
  return isIntroduced && (stated.length > 0 || (name !== namespace && hasName(line, namespace))) ? 'surely' : 'perhaps';
}

/** An entry's own words, with credentials redacted. */
export function quoteEntry({ message, error }: LogEntry): string {
  const adds = error !== undefined && !message.includes(error);
  // controller-runtime has this one message for every error.
  const lead = adds && message === 'Reconciler error' ? '' : message;
  return quote([lead, adds && error].filter(Boolean).join(': ')).replace(/\s+/g, ' ');
}

/** Retries differ only in words that have a digit, such as a request ID or a time. */
const gistOf = ({ message, error }: LogEntry): string =>
  (error ?? message)
    .split(/[^\p{L}\p{N}-]+/u)
    .filter((word) => !/\d/.test(word))
    .join(' ');

const lastDistinct = (entries: LogEntry[], most: number): LogEntry[] =>
  uniqueBy(entries.toReversed(), gistOf).slice(0, most).reverse();

export interface Said {
  /**
   * `errors` are about the object, and `namesakes` are errors that only have its name somewhere. `general` errors stop all of
   * the controller's work. `last` is the last entry about the object, if none is an error.
   */
  about: 'errors' | 'namesakes' | 'general' | 'last';
  entries: LogEntry[];
  /** The last entry about the object, if that is no error and came after the errors. The controller has then moved on. */
  since?: LogEntry | undefined;
}

/** What a log says about an object since its deletion began, oldest first. Nothing, if it says nothing. */
export function saidAbout(log: LogEntry[], item: Item): Said | undefined {
  const { deletionTimestamp = '', deletionGracePeriodSeconds = 0, creationTimestamp } = item.object.metadata;
  // An earlier object of the same name may have had errors of its own.
  const began = Math.max(
    Date.parse(deletionTimestamp) - 1000 * deletionGracePeriodSeconds - SKEW_MS,
    Date.parse(creationTimestamp) - 1000,
  );
  const recent = log.filter(({ at }) => at === undefined || !(at < began));
  const sure = recent.filter((entry) => concerns(entry, item) === 'surely');
  const errors = sure.filter(({ isError }) => isError);
  const [lastError, last] = [errors.at(-1), sure.at(-1)];
  if (lastError) {
    const severe = errors.filter(({ isWarning }) => !isWarning);
    const since = (last?.at ?? 0) - (lastError.at ?? Infinity) > SAME_TRY_MS ? last : undefined;
    return { about: 'errors', entries: lastDistinct(severe.length > 0 ? severe : errors, MOST_QUOTED), since };
  }

  const others = recent.filter(({ isError }) => isError);
  const namesakes = others.filter((entry) => concerns(entry, item) === 'perhaps');
  if (namesakes.length > 0) return { about: 'namesakes', entries: lastDistinct(namesakes, MOST_QUOTED) };
  if (sure.length > 0) return { about: 'last', entries: sure.slice(-1) };
  const general = others.filter(({ subject, line }) => !subject && STOPS_EVERYTHING.test(line));
  return general.length > 0 ? { about: 'general', entries: lastDistinct(general, 2) } : undefined;
}
