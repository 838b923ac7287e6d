import { didYouMean } from '@tenure/config';
import { known, lookUp, UsageError } from '@tenure/errors';
import { CONTROLLER_STATES, describeRef, refTo, type ControllerState } from '@tenure/findings';
import { Catalogue, costOf, findController, managerOf } from '@tenure/deletion';
import { printable, someOf } from '@tenure/text';
import { connect } from '../connect';
import { COULD_NOT_RUN } from '../exit';
import { withInstalledSettings } from '../installation/settings';
import type { ClusterOptions, InstallationChoice } from '../options';
import { confirm, tell } from '../output/conversation';
import { describeSettings } from '../output/shown';
import { print } from '../output/terminal';
import { releaseMany, type Bulk } from './release-many';
import { Removal } from './removal';
import { heldBy, named } from './selection';
import { tenantWarning } from './tenant-namespaces';

export interface ReleaseOptions extends ClusterOptions, InstallationChoice {
  namespace?: string;
  allNamespaces?: boolean;
  all?: boolean;
  stuck?: boolean;
  finalizer: string;
  state?: string;
  dryRun?: boolean;
  yes?: boolean;
}

const DECLINED = 1;

function checkUsage(names: string[], { all, allNamespaces, stuck, namespace }: ReleaseOptions): void {
  if (!all && names.length === 0) throw new UsageError('name an object as TYPE/NAME, or pass --all');
  if (all && names.length > 0) throw new UsageError('pass either names or --all, not both');
  if (!all && (allNamespaces ?? stuck)) throw new UsageError('-A and --stuck have a meaning only with --all');
  if (all && (namespace !== undefined) === (allNamespaces === true))
    throw new UsageError('with --all, pass either -n NAMESPACE or -A');
}

/** `--state` names states besides Gone. */
function statesIn(text: string | undefined): ControllerState[] {
  const others = (text?.split(',') ?? []).map((word) => {
    const state = CONTROLLER_STATES.find((each) => each.toLowerCase() === word.trim().toLowerCase());
    if (!state) throw new UsageError(`--state cannot be "${word}"; ${didYouMean(word, CONTROLLER_STATES)}`);
    return state;
  });
  return [...new Set(['Gone' as const, ...others])];
}

/** One object that a person has named is released whatever its controller's state, which they are shown. */
async function releaseOne(removal: Removal, { connection, namespace, agree }: Bulk): Promise<void> {
  const { api } = connection;
  const { type, object, finalizer, entry, what } = removal;
  await removal.dryRun();
  const evidence = await connection.evidence(namespace);
  const controller = await findController(evidence, removal, finalizer, entry);
  const manager = managerOf(object, finalizer);
  const others = (object.metadata.finalizers ?? []).filter((each) => each !== finalizer);
  const lines = [
    `${what} has been deleting since ${object.metadata.deletionTimestamp ?? ''}.`,
    `Finalizer ${finalizer}${manager ? `, which field manager "${manager}" added,` : ''} holds it.`,
    controller.evidence,
    ...(await removal.alternatives(evidence, controller, true)),
    costOf(entry, { whole: object, state: controller.state }),
    others.length > 0 ? `These finalizers stay: ${someOf(others)}.` : 'It is the last finalizer in its metadata.',
    ...(await tenantWarning(api, type, object)),
    'The API server accepted a dry run.',
  ];
  print(...lines.map(printable));
  if (await agree(`Remove it, on ${api.server.origin}?`)) print(printable(await removal.make(controller.state)));
}

export async function release(names: string[], options: ReleaseOptions): Promise<void> {
  checkUsage(names, options);
  const { finalizer } = options;
  const states = statesIn(options.state);
  // With other entries in its catalogue, it could state a lower cost than the report that suggested it.
  const connection = await withInstalledSettings(connect('release', options), options);
  if (connection.settingsFrom) tell(printable(describeSettings(connection.settingsFrom)));
  const { api, client, config } = connection;
  const catalogue = new Catalogue(config.finalizers);
  const namespace = options.allNamespaces ? undefined : (options.namespace ?? client.credentials.namespace);
  const { targets, unchecked } = options.all
    ? await heldBy(connection, finalizer, namespace)
    : await named(api, names, namespace ?? '');

  const reads = targets.map(({ kind, id }) => async () => {
    const object = known(await lookUp(api.get(kind, id)));
    // With --all, an object that has gone since it was listed needs nothing more.
    if (!object && !options.all) throw new UsageError(`there is no ${describeRef(refTo(kind, id))}`);
    return object && new Removal(client, kind, object, finalizer, catalogue.entryFor(kind, finalizer));
  });
  const agree = async (question: string): Promise<boolean> => {
    if (!options.dryRun && (await confirm(question, options.yes))) return true;
    if (!options.dryRun) process.exitCode = DECLINED;
    print('Nothing was changed.');
    return false;
  };
  const minAgeMs = names.length === 1 ? 0 : config.stuckAfter;
  const bulk = { connection, namespace, states, agree, minAgeMs, byName: !options.all };
  const [first] = reads;
  if (unchecked.length > 0) {
    process.exitCode = COULD_NOT_RUN;
    print(
      printable(
        `Skipped ${someOf(
          unchecked.map(({ what }) => what),
          5,
        )}, which could not be listed.`,
      ),
    );
  }
  if (!first) return print(printable(`Found no deleting object that finalizer ${finalizer} holds.`));
  const only = names.length === 1 && options.state === undefined ? await first() : undefined;
  return only ? releaseOne(only, bulk) : releaseMany(reads, bulk);
}
