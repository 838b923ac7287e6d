import {
  RECONCILERS,
  type Check,
  type Reconciler,
  type Repair,
  type ServiceRules,
  type Focus,
  type SurveyResult,
} from '@tenure/controller';
import { UsageError, type Lookup } from '@tenure/errors';
import { Namespaces, type Namespace } from '@tenure/events';
import { SEVERITIES, type Report, type Severity } from '@tenure/findings';
import { createApplication, type Host } from '@tenure/service';
import { Telemetry } from '@tenure/telemetry';
import { closest, distance } from 'fastest-levenshtein';
import type { Connection } from '../connect';
import { createHost } from '../host';
import type { ClusterOptions } from '../options';
import { showProgress } from '../output/conversation';
import { checkNamespace } from '../output/shown';
import { loadModule, registry } from '../registry';
import { createCommandLog } from './command-log';

export interface Look extends SurveyResult {
  /** The namespace that the command was given, if any. */
  namespace: Lookup<Namespace> | undefined;
  /** One line that says there is no such namespace. */
  noSuchNamespace: () => string;
}

/** Runs the rules of every reconciling service over a cluster. Each call of `look` takes a new survey. */
export class Inspector {
  private readonly host: Host;

  constructor(
    readonly connection: Connection,
    options: ClusterOptions,
    private readonly focus: Focus,
  ) {
    checkNamespace(focus.namespace);
    this.host = createHost(options, connection.config, createCommandLog());
  }

  /** Only reads, unless `approve` says yes to a repair. */
  async look(checks: Check[], approve?: (repair: Repair) => boolean): Promise<Look> {
    let requests = 0;
    let stopProgress = (): void => undefined;
    this.connection.client.onOutcome = () => (requests += 1);
    try {
      const [survey, services] = await Promise.all([
        this.connection.survey(this.focus).then((opened) => {
          stopProgress = showProgress(() => `Still inspecting the cluster: ${requests} requests so far`);
          return opened;
        }),
        this.loadRules(),
      ]);
      const result = await survey.inspect(services, checks, approve);
      const { namespace: name } = this.focus;
      return {
        ...result,
        namespace: name === undefined ? undefined : survey.cache.get(Namespaces, { name }),
        noSuchNamespace: () => noSuchNamespace(name ?? '', survey.cache.list(Namespaces)),
      };
    } finally {
      stopProgress();
    }
  }

  /** Creates new instances, so that no rule answers from what it remembers of an earlier survey. */
  private loadRules(): Promise<ServiceRules[]> {
    return Promise.all(
      registry.reconciling.map(async (name) => {
        const application = await createApplication(name, await loadModule(name), this.host);
        return { reconcilers: application.get<Reconciler[]>(RECONCILERS), telemetry: application.get(Telemetry) };
      }),
    );
  }
}

function noSuchNamespace(name: string, namespaces: Namespace[]): string {
  const nearest =
    namespaces.length > 0
      ? closest(
          name,
          namespaces.map((each) => each.name),
        )
      : '';
  const near = nearest !== '' && distance(name, nearest) <= Math.max(2, name.length / 4);
  return `there is no namespace "${name}"${near ? `; did you mean "${nearest}"?` : ''}`;
}

/** A missing namespace with no findings is reported as a misspelling, never as healthy. `instead` words that error. */
export function refuseMisspelling({ namespace, findings, noSuchNamespace }: Look, instead?: string): void {
  if (namespace?.state === 'absent' && findings.length === 0) throw new UsageError(instead ?? noSuchNamespace());
}

export function exitCodeFor({ findings, unchecked }: Report, failOn: Severity): 0 | 1 | 3 {
  if (findings.some(({ severity }) => SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(failOn))) return 1;
  return unchecked.length > 0 ? 3 : 0;
}
