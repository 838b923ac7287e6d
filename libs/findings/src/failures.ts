import type { TenureError } from '@tenure/errors';
import type { Malformed } from '@tenure/bus';
import { idOf } from '@tenure/kube';
import { finding, refTo, type Finding, type ObjectRef } from './finding';
import { kubectl } from './wording';

export function remedyFor(error: TenureError): string {
  if (error.is('Unexpected')) return 'This is a bug in Tenure. Please report it, with the stack trace from the log.';
  if (error.is('Forbidden')) return 'Grant Tenure the right that the message names. It tries again by itself.';
  if (error.is('Unauthorized')) return "Renew Tenure's credential. It tries again by itself.";
  if (error.errorClass === 'Denied') return 'Have whatever refused the request allow it. Tenure tries again by itself.';
  if (error.errorClass === 'Terminal')
    return 'Mend what the message names. Tenure tries again when the object changes, or when it restarts.';
  return 'Check the server that the message names. Tenure keeps trying.';
}

export function failureFinding(
  reason: 'InspectionFailed' | 'RepairFailed',
  object: ObjectRef,
  error: TenureError,
  namespaces?: string[],
): Finding {
  return finding(reason, object, { message: error.message, remedy: remedyFor(error), namespaces });
}

export function malformedFinding({ kind, key, what, why }: Malformed): Finding {
  const object = refTo(kind, idOf(key));
  return what === 'object'
    ? finding('ObjectMalformed', object, {
        message: `Tenure cannot read this object, and leaves it alone: ${why}`,
        remedy: `Correct the field that the message names, wherever the object is defined. To see the object: ${kubectl('describe', kind, object)}`,
      })
    : finding('MessageMalformed', object, {
        message: `Its message on the bus cannot be read: ${why}`,
        remedy:
          'The watcher replaces it by itself. If it comes back, finish the upgrade in progress, or find what else publishes under bus.prefix.',
      });
}
