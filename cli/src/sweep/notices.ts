// The only writes that a sweep makes to a namespace, other than by its teardown.
import { noticeKey, noticeText, timeOf, type Notice, type Sweep } from '@tenure/deletion';
import { Namespaces } from '@tenure/events';
import type { KubeObject } from '@tenure/kube';
import type { Connection } from '../connect';

/** The API server's time is known only to the second. */
export const CLOCK_ERROR_MS = 1000;

/** With the UID, the API server refuses the patch if another namespace has taken the name. */
function annotate(
  { client }: Connection,
  sweep: Sweep,
  { metadata }: KubeObject,
  text: string | null,
): Promise<unknown> {
  const { name, uid } = metadata;
  return client.patch(Namespaces, { name }, { metadata: { uid, annotations: { [noticeKey(sweep)]: text } } });
}

export async function giveNotice(connection: Connection, sweep: Sweep, namespace: KubeObject): Promise<Notice> {
  const { name, uid } = namespace.metadata;
  const notBefore = timeOf(connection.api.now() + CLOCK_ERROR_MS + sweep.notice);
  const text = noticeText(name, notBefore);
  await annotate(connection, sweep, namespace, text);
  return { uid, givenAt: timeOf(connection.api.now() + CLOCK_ERROR_MS), notBefore, text };
}

export async function withdrawNotice(connection: Connection, sweep: Sweep, namespace: KubeObject): Promise<void> {
  await annotate(connection, sweep, namespace, null);
}
