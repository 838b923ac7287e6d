import { Injectable } from '@nestjs/common';
import { indexOn } from '@tenure/bus';
import { on } from '@tenure/controller';
import { clusterReadings, parentOf } from '@tenure/deletion/temporal';
import {
  Definitions,
  TemporalClusters,
  TemporalNamespaces,
  TemporalSchedules,
  type Kind,
  type TemporalResource,
} from '@tenure/events';
import { keyOf } from '@tenure/kube';
import { Deletions } from './deletions';
import { LeftData } from './left-data';
import { LEFT_NAMESPACE_RULE, LEFT_SCHEDULE_RULE } from './left-data-rules';
import type { Config } from './manifest';
import { TEMPORAL_CRDS } from './protections';
import { Sharing } from './sharing';
import { needsRelease } from './target';
import { twinsIn } from './twins';

const waitingOn = (kind: Kind<TemporalResource>) =>
  indexOn(kind, (object) => (needsRelease(object) ? [keyOf(parentOf(object))] : []));
const namespacesWaitingOn = waitingOn(TemporalNamespaces);
const schedulesWaitingOn = waitingOn(TemporalSchedules);
const schedulesByParent = indexOn(TemporalSchedules, (schedule) => [keyOf(parentOf(schedule))]);
/** By name alone: a schedule's cluster is looked for in more than one namespace. */
const namespacesByClusterName = indexOn(TemporalNamespaces, ({ parent }) => [parent.name]);

const onTwins = (kind: Kind<TemporalResource>, { temporal }: Config) =>
  on(kind, (object, cache) => twinsIn(cache, { kind, object }, temporal.addresses));

const onUninstall = (kind: Kind<TemporalResource>) =>
  on(Definitions, ({ name }, cache) => (TEMPORAL_CRDS.includes(name) ? cache.list(kind).filter(needsRelease) : []));

@Injectable()
export class NamespaceDeletions extends Deletions {
  readonly name = 'temporal-namespace';
  readonly kind = TemporalNamespaces;
  readonly triggers = [
    on(TemporalClusters, (cluster, cache) => cache.find(namespacesWaitingOn, keyOf(cluster))),
    onTwins(TemporalNamespaces, this.config),
    onUninstall(TemporalNamespaces),
  ];
}

@Injectable()
export class ScheduleDeletions extends Deletions {
  readonly name = 'temporal-schedule';
  readonly kind = TemporalSchedules;
  readonly triggers = [
    on(TemporalNamespaces, (namespace, cache) => cache.find(schedulesWaitingOn, keyOf(namespace))),
    on(TemporalClusters, (cluster, cache) =>
      cache
        .find(namespacesByClusterName, cluster.name)
        .flatMap((namespace) =>
          cache
            .find(schedulesWaitingOn, keyOf(namespace))
            .filter((schedule) =>
              Object.values(clusterReadings(schedule, namespace)).map(keyOf).includes(keyOf(cluster)),
            ),
        ),
    ),
    onTwins(TemporalSchedules, this.config),
    onUninstall(TemporalSchedules),
  ];
}

@Injectable()
export class LeftNamespaceData extends LeftData {
  readonly name = LEFT_NAMESPACE_RULE;
  readonly kind = TemporalNamespaces;
  readonly triggers = [];
}

@Injectable()
export class LeftScheduleData extends LeftData {
  readonly name = LEFT_SCHEDULE_RULE;
  readonly kind = TemporalSchedules;
  readonly triggers = [on(TemporalNamespaces, (namespace, cache) => cache.find(schedulesByParent, keyOf(namespace)))];
}

@Injectable()
export class NamespaceSharing extends Sharing {
  readonly name = 'shared-namespace';
  readonly kind = TemporalNamespaces;
  readonly triggers = [onTwins(TemporalNamespaces, this.config)];
}

@Injectable()
export class ScheduleSharing extends Sharing {
  readonly name = 'shared-schedule';
  readonly kind = TemporalSchedules;
  readonly triggers = [onTwins(TemporalSchedules, this.config)];
}
