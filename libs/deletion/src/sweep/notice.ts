// A sweep's notice is an annotation for people to read. Only the sweep's own record says when it was given.
import { Namespaces, soleTenantOwner } from '@tenure/events';
import type { KubeObject } from '@tenure/kube';
import { command } from '@tenure/text';
import { KEEP_UNTIL_ANNOTATION, parseKeepUntil } from '../selection/keep-until';
import type { Spared } from '../selection/select';
import type { Notice, SweepEntry } from './record';
import type { Sweep } from './settings';

const WEEK_MS = 7 * 86_400_000;
const NOTICE_PREFIX = 'sweep.tenure.dev/';

export const noticeKey = ({ name }: Sweep): string => `${NOTICE_PREFIX}${name}`;

/** Rounded up to a whole second. */
export const timeOf = (ms: number): string => new Date(Math.ceil(ms / 1000) * 1000).toISOString().replace('.000', '');

/** Keeps a namespace for a week after that time. */
export function keepCommand(name: string, after: string): string {
  const date = timeOf(Date.parse(after) + WEEK_MS).slice(0, 10);
  return command('kubectl', 'annotate', 'namespace', name, `${KEEP_UNTIL_ANNOTATION}=${date}`, '--overwrite');
}

/** `kubectl describe` cuts each line of an annotation at about 140 characters. */
export const noticeText = (name: string, notBefore: string): string =>
  `Tenure will delete this namespace, with everything in it, at its first sweep after ${notBefore}.\nTo keep it, set a date:\n${keepCommand(name, notBefore)}`;

/**
 * The notice that this very namespace has had. If the annotation has been changed or removed, its owner may not have
 * seen it, so it no longer counts. Tampering can therefore only delay a deletion.
 */
export const noticeOf = ({ metadata }: KubeObject, sweep: Sweep, notices: Notice[]): Notice | undefined =>
  notices.find(({ uid, text }) => uid === metadata.uid && metadata.annotations?.[noticeKey(sweep)] === text);

/** The times in all notices on a namespace. Anyone may have written them, so they can only delay a deletion. */
const announcedOn = ({ metadata }: KubeObject): number[] =>
  Object.entries(metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(NOTICE_PREFIX))
    .flatMap(([, text]) => parseKeepUntil(/ after ([\dT:-]+Z)/.exec(text)?.[1] ?? '') ?? []);

/**
 * Nothing goes before a time that was announced, by this sweep or by another that matches the same namespace. So a
 * shorter `notice` brings nothing forward. A longer one applies at once.
 */
export const endOf = ({ givenAt, notBefore }: Notice, sweep: Sweep, namespace: KubeObject): number =>
  Math.max(Date.parse(notBefore), Date.parse(givenAt) + sweep.notice, ...announcedOn(namespace));

export function dueEntry(namespace: KubeObject, sweep: Sweep, notice: Notice | undefined, now: number): SweepEntry {
  const { name, uid } = namespace.metadata;
  const tenant = soleTenantOwner(Namespaces.project(namespace))?.name;
  return {
    name,
    uid,
    tenant,
    state: 'Due',
    at: timeOf(now),
    notBefore: notice && timeOf(endOf(notice, sweep, namespace)),
  };
}

export const unreadableEntries = (spared: Spared[], now: number): SweepEntry[] =>
  spared.flatMap(({ name, uid, reason }) =>
    reason === 'KeepUntilUnreadable' ? { name, uid, state: reason, at: timeOf(now) } : [],
  );
