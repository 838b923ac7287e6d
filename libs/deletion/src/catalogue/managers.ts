import type { KubeObject } from '@tenure/kube';

type Fields = Record<string, Record<string, Record<string, unknown> | undefined> | undefined> | undefined;

/** The field manager that added a finalizer. */
export function managerOf({ metadata }: KubeObject, finalizer: string): string | undefined {
  return metadata.managedFields?.find(
    ({ fieldsV1 }) => (fieldsV1 as Fields)?.['f:metadata']?.['f:finalizers']?.[`v:${JSON.stringify(finalizer)}`],
  )?.manager;
}

/** When something other than Kubernetes last wrote the status, if that was after the deletion began. */
export function statusWrittenAt({
  metadata: { managedFields = [], deletionTimestamp },
}: KubeObject): string | undefined {
  return managedFields
    .filter(({ manager = '', fieldsV1 }) => (fieldsV1 as Fields)?.['f:status'] && !/^kube(let$|-)/.test(manager))
    .flatMap(({ time }) => (time && deletionTimestamp && time > deletionTimestamp ? time : []))
    .sort()
    .at(-1);
}
