import type { AuditEvent } from '@tenure/sandbox';
import type { Accuse } from './safety';

interface AuditLine {
  audit: string;
  outcome: string;
  time: string;
  message?: string;
  object: { kind: string; namespace?: string; name: string };
}

const keyOf = (plural: string, { namespace, name }: { namespace?: string; name?: string }) =>
  `${plural} ${[namespace, name].filter(Boolean).join('/')}`;

function auditLines(log: string[]): AuditLine[] {
  return log.flatMap((text) => {
    try {
      const line = JSON.parse(text);
      return line.audit && line.outcome !== 'left' ? [line] : [];
    } catch {
      // A process that is killed may leave half a line.
      return [];
    }
  });
}

/**
 * Compares Tenure's audit records with the writes that the API server accepted. A write is accounted for by a record that
 * says `applied` or `unknown`, or by an intent that a killed process left open. One that is not, and was made during an
 * attempt that is recorded as `failed`, was misrecorded. Returns the counts of lost replies, for the run's figures.
 */
export function checkRecords(log: string[], accepted: AuditEvent[], accuse: Accuse) {
  const lines = auditLines(log).sort((a, b) => a.time.localeCompare(b.time));
  const objectOf = ({ object }: AuditLine) => keyOf(`${object.kind.toLowerCase()}s`, object);
  for (const failure of lines.filter(({ outcome }) => outcome === 'failed')) {
    const key = objectOf(failure);
    const records = lines.filter((line) => objectOf(line) === key);
    const writes = accepted.filter(({ objectRef }) => keyOf(objectRef.resource, objectRef) === key);
    const isOpen = ({ audit }: AuditLine) => records.filter((each) => each.audit === audit).length === 1;
    const accounted = records.filter(
      (line) => ['applied', 'unknown'].includes(line.outcome) || (line.outcome === 'intended' && isOpen(line)),
    );
    const began = Date.parse(records.find(({ audit }) => audit === failure.audit).time);
    const times = writes.map(({ stageTimestamp }) => Date.parse(stageTimestamp));
    if (writes.length > accounted.length && times.some((at) => at >= began && at <= Date.parse(failure.time)))
      accuse('misrecorded', `a write to ${key} took effect, and is recorded as failed: ${failure.message}`);
  }
  return {
    lostReplies: log.filter((text) => text.includes('"lostReply"')).length,
    unknownOutcomes: lines.filter(({ outcome }) => outcome === 'unknown').length,
  };
}
