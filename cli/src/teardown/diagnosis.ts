import { isBug, messageOf } from '@tenure/errors';
import { describeItem, stuckObject } from '@tenure/deletion';
import { describeRef } from '@tenure/findings';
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
  // A clean-up that goes on outside the namespace is found only by a survey of the whole cluster.
  const isInside = hanging.every(({ object }) => object.metadata.namespace === name);
  const inspector = new Inspector(connection, options, isInside ? { namespace: name, explaining: true } : {});
  const objects = new Set(hanging.map(describeItem));
  const checks = hanging
    .slice(0, MOST_DIAGNOSED)
    .map(({ type, object: { metadata } }) =>
      stuckObject(connection.config, type, { name: metadata.name, namespace: metadata.namespace }),
    );
  try {
    const { findings } = await inspector.look(checks);
    // What is only `info` about other objects, such as the data that their deletion destroys, was in the plan.
    teardown.findings = findings.filter(({ severity, reason, object }) =>
      isInside ? severity !== 'info' || reason === 'NamespaceStuck' : objects.has(describeRef(object)),
    );
  } catch (error) {
    if (isBug(error)) throw error;
    teardown.unchecked.push({ what: `why ${name} hangs`, why: messageOf(error) });
  }
}
