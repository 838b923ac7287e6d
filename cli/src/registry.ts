import type { Type } from '@nestjs/common';
import { manifest as finalizer } from '@tenure/finalizer/manifest';
import { Registry } from '@tenure/manifest';
import { manifest as namespace } from '@tenure/namespace/manifest';
import { manifest as pvLabel } from '@tenure/pv-label/manifest';
import { manifest as tenantStatus } from '@tenure/tenant-status/manifest';
import { manifest as watcher } from '@tenure/watcher/manifest';

export const registry = new Registry([watcher, namespace, finalizer, tenantStatus, pvLabel]);

/** The settings of all services. */
export type Config = ReturnType<typeof registry.loadConfig>;

const MODULES: Record<string, () => Promise<Type>> = {
  [watcher.name]: async () => (await import('@tenure/watcher')).WatcherModule,
  [namespace.name]: async () => (await import('@tenure/namespace')).NamespaceModule,
  [finalizer.name]: async () => (await import('@tenure/finalizer')).FinalizerModule,
  [tenantStatus.name]: async () => (await import('@tenure/tenant-status')).TenantStatusModule,
  [pvLabel.name]: async () => (await import('@tenure/pv-label')).PvLabelModule,
};

/** A module is loaded on demand, so that a process holds only the services that it runs. */
export function loadModule(service: string): Promise<Type> {
  return MODULES[service]?.() ?? Promise.reject(new TypeError(`service ${service} has no module`));
}
