// Turns a container's log into entries. It reads JSON, klog, logfmt, zap's console format and plain text, line by line,
// because one program often mixes them.

export interface Subject {
  name: string;
  namespace: string | undefined;
  kind: string | undefined;
  group: string | undefined;
}

/** One thing that a program logged. Nothing here is redacted yet. */
export interface LogEntry {
  /** When the container runtime received it, in epoch milliseconds. */
  at: number | undefined;
  /** Whether it reports an error or a warning. */
  isError: boolean;
  isWarning: boolean;
  /** Without the time, the level and other fields, which may hold a whole object. */
  message: string;
  /** The error that goes with the message, from a field or from a stack trace. */
  error: string | undefined;
  /** The object being reconciled, if the entry's fields give it. */
  subject: Subject | undefined;
  /** The whole line, in which to search for names. */
  line: string;
}

type Fields = Record<string, unknown>;

const LONGEST_LINE = 16_384;

/** The kubelet puts this in front of each line when it is asked for timestamps. */
const RECEIVED_AT = /^(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d))(?: |$)/;
const COLOURS = /\p{Cc}\[[\d;]*m/gu;
const KLOG = /^([IWEF])\d{4} [\d:.]+ +\d+ [^\]]+\] (.*)$/;
const QUOTED = /^"(?:\\.|[^"\\])*"/;
const PAIR = /(?:^| )([\w./-]+)=("(?:\\.|[^"\\])*"|[^ ]*)/g;
/** A level is a word in capitals, or in brackets, near the start of a plain line. */
const PLAIN_LEVEL =
  /^.{0,100}?(?:\b(TRACE|DEBUG?|INFO|NOTICE|WARN(?:ING)?|ERRO?R?|SEVERE|CRITICAL|FATAL?|PANIC)\b(?:\[\d+\])?|\[([Dd]ebug|[Ii]nfo|[Ww]arn(?:ing)?|[Ee]rror|[Ff]atal)\])[\s\]:|-]*/;
const LEADING_TIME = /^\[?\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+(?:Z|[+-][\d:]+)?\]? +/;
const BAD_LEVEL = /^(w|e|f|d?panic|crit|severe|alert|[4-6]0$)/i;

export const FAILURE_WORDS =
  /error|fail|denied|forbidden|refused|cannot|could ?not|unable|timed? ?out|not ?found|not ?empty/i;

/** The line of a stack trace that says what went wrong, in Java, Python and JavaScript. */
const EXCEPTION = /^(?:Caused by: )?((?:[\w$]+\.)*[\w$]*(?:Error|Exception)\b(?::.*)?|(?:\w+\.)+[A-Z]\w*: .*)$/;
/** A line that belongs to the entry above: an indented one, a frame of a Go stack, or part of a PEM block. */
const CONTINUATION =
  /^(\s|$|>|[})\]]+,?$|goroutine \d+ \[|created by |\[signal |Traceback \(|During handling of |The above exception |-----(BEGIN|END) |[\w+/=]{40,}$|[\w+/]+={1,2}$|(?:[\w.-]+\/)*[\w-]+\.[\w.()*[\]-]+(\(.*\))?$|panic\()/;

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const isFields = (value: unknown): value is Fields => typeof value === 'object' && value !== null;

function unquote(text: string): string {
  const value = text.startsWith('"') ? (parseJson(text) ?? text.slice(1, -1)) : text;
  return typeof value === 'string' ? value : text;
}

const pairsIn = (text: string): Fields =>
  Object.fromEntries([...text.matchAll(PAIR)].map(([, key = '', value = '']) => [key, unquote(value)]));

/** The first of these fields that has text, or that is an error object with a message. */
function textOf(fields: Fields, ...keys: string[]): string | undefined {
  for (const value of keys.map((key) => fields[key])) {
    const text = isFields(value) ? value.message : value;
    if (typeof text === 'number') return String(text);
    if (typeof text === 'string' && !['', 'null', '<nil>'].includes(text)) return text;
  }
  return undefined;
}

/** A line's fields, with its level and message among them. */
function fieldsOf(whole: string): Fields {
  const json = whole.startsWith('{') ? parseJson(whole) : undefined;
  if (isFields(json)) return isFields(json.fields) ? { ...json, ...json.fields } : json;
  const line = whole.slice(0, LONGEST_LINE);
  const [, letter, rest = ''] = KLOG.exec(line) ?? [];
  if (letter) {
    const [quoted] = QUOTED.exec(rest) ?? [];
    return { ...(quoted && pairsIn(rest.slice(quoted.length))), level: letter, msg: quoted ? unquote(quoted) : rest };
  }
  const columns = line.split('\t');
  if (/^(debug|info|warn|error|d?panic|fatal|level\(-\d+\))$/i.test(columns[1] ?? '')) {
    const last = parseJson(columns.at(-1) ?? '');
    return { ...(isFields(last) && last), level: columns[1], msg: columns.at(isFields(last) ? -2 : -1) };
  }
  const pairs = /(^| )(level|lvl)=/.test(line) ? pairsIn(line) : {};
  if ('msg' in pairs || 'message' in pairs) return pairs;
  const [lead = '', capitals, bracketed] = PLAIN_LEVEL.exec(line) ?? [];
  // Only a time and a logger's name are dropped with the level, so a sentence that contains ERROR stays whole.
  const isLead = !/[a-z]+ [a-z]+ /.test(lead);
  const msg = isLead && lead ? line.slice(lead.length) : line.replace(LEADING_TIME, '');
  return { level: isLead ? (capitals ?? bracketed) : undefined, msg };
}

function subjectOf(fields: Fields): Subject | undefined {
  const name = textOf(fields, 'Request.Name', 'name');
  const namespace = textOf(fields, 'Request.Namespace', 'namespace');
  // controller-runtime also has a field that is named after the kind.
  const [own] =
    Object.entries(fields).find(([key, value]) => /^[A-Z]/.test(key) && isFields(value) && 'name' in value) ?? [];
  const kind = textOf(fields, 'controllerKind', 'reconciler kind') ?? own;
  const group = textOf(fields, 'controllerGroup', 'reconciler group');
  const nested = own === undefined ? undefined : (fields[own] as Fields);
  if (!name && nested)
    return { name: textOf(nested, 'name') ?? '', namespace: textOf(nested, 'namespace'), kind, group };
  // Some loggers, which also give a `pid`, put their own name in the field `name`.
  const isRequest = kind !== undefined || 'reconcileID' in fields || (namespace !== undefined && !('pid' in fields));
  return name && isRequest ? { name, namespace, kind, group } : undefined;
}

/** Of a stack trace, the deepest exception. Of Ansible's output, the task that failed. */
function causeIn(error: string): string {
  const lines = error.replace(COLOURS, '').split('\n');
  const failed = lines.findLast((line) => line.startsWith('fatal: '));
  const isTrace = /\n\s+(at |File ")/.test(error);
  const exceptions = isTrace ? lines.flatMap((line) => EXCEPTION.exec(line.slice(0, LONGEST_LINE))?.[1] ?? []) : [];
  return failed ?? exceptions.at(-1) ?? (isTrace ? (lines[0] ?? '') : error);
}

function entryOf(line: string, at: number | undefined): LogEntry {
  const fields = fieldsOf(line);
  const level = textOf(fields, 'level', 'severity', 'lvl', 'levelname', 'log.level', '@level', '@l');
  const message = causeIn(textOf(fields, 'msg', 'message', '@message', '@m', 'event') ?? '');
  const error = textOf(fields, 'error', 'err', 'error.message', 'exception', 'thrown', 'exc_info', 'stack_trace');
  const isError =
    error !== undefined || (level ? BAD_LEVEL.test(level) : FAILURE_WORDS.test(message) || /^panic/.test(message));
  return {
    ...{ at, isError, message, subject: subjectOf(fields) },
    isWarning: /^(w|40$)/i.test(level ?? ''),
    error: error && causeIn(error),
    line: line.slice(0, LONGEST_LINE),
  };
}

/** The entries of a log, oldest first. Of a stack trace, only the deepest exception is kept. */
export function entriesIn(log: string): LogEntry[] {
  const entries: LogEntry[] = [];
  let inValue = false;
  for (const received of log.split(/\r?\n/)) {
    const [stamp = '', time] = RECEIVED_AT.exec(received) ?? [];
    const line = received.slice(stamp.length).replace(COLOURS, '');
    const start = line.slice(0, LONGEST_LINE);
    const last = entries.at(-1);
    const exception = last?.isError ? EXCEPTION.exec(start)?.[1] : undefined;
    // klog writes a value of several lines as `err=<`, then the indented lines, then `>` and the other fields.
    inValue &&= /^\s/.test(line);
    if (last && inValue && /^\s*>/.test(line)) {
      last.subject ??= subjectOf(pairsIn(start));
      last.line += start;
      inValue = false;
    } else if (last && inValue) last.error = `${last.error ?? ''}\n${start.slice(1)}`.trim().slice(0, LONGEST_LINE);
    else if (last && exception) last.error = exception;
    else if (!CONTINUATION.test(start)) {
      const entry = entryOf(line, time === undefined ? undefined : Date.parse(time));
      inValue = entry.error === '<';
      entries.push(inValue ? { ...entry, error: undefined } : entry);
    }
  }
  return entries.filter(({ message, error }) => message || error);
}
