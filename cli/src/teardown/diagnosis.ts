import { isBug, messageOf } from '@tenure/errors';
import { stuckObject } from '@tenure/deletion';
import type { Connection } from '../connect';
import type { ClusterOptions } from '../options';
import type { NamespaceTeardown } from './namespace-teardown';

const MOST_DIAGNOSED = 20;

/** Adds to a teardown that hangs what `explain` would say. The services' rules are loaded only now, to start faster. */
export async function diagnose(
  teardown: NamespaceTeardown,
  connection: Connection,
  options: ClusterOptions,
): Promise<void> {
  const { name, hanging, state, outcome } = teardown;
  if (outcome !== 'Stuck' || (hanging.length === 0 && state !== 'Terminating')) return;
  const { Inspector } = await import('../inspect/inspector');
  const inspector = new Inspector(connection, options, { namespace: name, explaining: true });
  const checks = hanging
    .slice(0, MOST_DIAGNOSED)
    .map(({ type, object: { metadata } }) =>
      stuckObject(connection.config, type, { name: metadata.name, namespace: name }),
    );
  try {
    const { findings } = await inspector.look(checks);
    // What is only `info` about other objects, such as the data that their deletion destroys, was in the plan.
    teardown.findings = findings.filter(({ severity, reason }) => severity !== 'info' || reason === 'NamespaceStuck');
  } catch (error) {
    if (isBug(error)) throw error;
    teardown.unchecked.push({ what: `why ${name} hangs`, why: messageOf(error) });
  }
}
