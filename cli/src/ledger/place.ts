import { classify, known, lookUp, UsageError } from '@tenure/errors';
import { keyOf, LEASES } from '@tenure/kube';
import { clusterShelf, type LedgerContents, type LedgerPlace, type Shelf } from '@tenure/ledger';
import { connect, type Connection } from '../connect';
import { findInstallation, type Installation } from '../installation/find';
import { settingsOf } from '../installation/settings';
import type { InstallationOptions } from '../options';
import { registry } from '../registry';

/** Where the chart's installation keeps its ledger. Without one, it is where `tenure run` would keep it. */
export function placeOf({ client, config }: Connection, installation: Installation | undefined): LedgerPlace {
  if (!installation) return { namespace: config.namespace ?? client.credentials.namespace, prefix: config.bus.prefix };
  const { namespace, bus } = settingsOf(installation, ['namespace', 'bus']);
  return { namespace: namespace ?? installation.id.namespace ?? '', prefix: bus.prefix };
}

export interface OpenedLedger extends LedgerContents {
  /** The API server's address. */
  cluster: string;
  place: LedgerPlace;
  shelf: Shelf;
}

/** Says which of the chart's Roles has the right that was refused. */
export const adviseOnRefusal =
  (role: 'reader' | 'dismisser') =>
  (thrown: unknown): never => {
    const error = classify(thrown);
    if (!error.is('Forbidden')) throw thrown;
    throw new UsageError(
      `${error.message}; ask to be added to the chart's onCall.${role}.subjects, or pass --installation with another installation or "none"`,
    );
  };

/** A missing ledger means that nothing has leaked only if Tenure runs there, so this throws without a sign of that. */
async function requireTenure({ api }: Connection, place: LedgerPlace, installation?: Installation): Promise<void> {
  // The chart has written this file since before it had a ledger.
  if (installation?.files['on-call.json'] !== undefined) return;
  if (installation) throw new UsageError(`installation ${keyOf(installation.id)} keeps no ledger: upgrade its chart`);
  const { namespace, prefix } = place;
  const lease = await lookUp(api.get(LEASES, { namespace, name: `${prefix}-watcher` }));
  if ((lease.state === 'unknown' && lease.error.is('Forbidden')) || !known(lease))
    throw new UsageError(
      `found no installation of the chart at ${api.server.origin}, and no ledger with prefix "${prefix}" in namespace ${namespace}, so it is not known what has leaked. If Tenure runs elsewhere, pass --installation, or set TENURE_NAMESPACE to its namespace`,
    );
}

/** Reads the lasting copy of the ledger through the kubeconfig. Neither NATS nor a service needs to run. */
export async function openLedger(commandName: string, options: InstallationOptions): Promise<OpenedLedger> {
  const { bus } = registry.loadConfig({ file: options.config, flags: { 'bus.prefix': options.prefix } });
  const connection = connect(commandName, options);
  const installation = await findInstallation(connection.api, options.installation);
  const usual = placeOf(connection, installation);
  const place = { ...usual, ...(options.prefix !== undefined && { prefix: bus.prefix }) };
  const shelf = clusterShelf(connection.client, place);
  const contents = await shelf.read();
  // An installation says nothing about a prefix other than its own.
  if (installation && place.prefix !== usual.prefix && !contents.exists)
    throw new UsageError(
      `there is no ledger with prefix "${place.prefix}" in namespace ${place.namespace}: check --prefix`,
    );
  if (!contents.exists) await requireTenure(connection, place, installation);
  return { ...contents, cluster: connection.api.server.origin, place, shelf };
}
