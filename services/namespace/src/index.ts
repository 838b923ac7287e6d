import { Module } from '@nestjs/common';
import { reconciling } from '@tenure/controller';
import { ApiServiceOutages } from './api-service-outages';
import { ManagedNamespaces } from './argocd/managed-namespaces';
import { DANGLING_REFERENCES } from './dangling-references';
import { StuckNamespaces } from './stuck-namespaces';
import { StuckObjects } from './stuck-objects';
import { Sweeps } from './sweeps';

@Module(
  reconciling(
    [ManagedNamespaces, StuckNamespaces, ApiServiceOutages, ...DANGLING_REFERENCES],
    [],
    [StuckObjects, Sweeps],
  ),
)
export class NamespaceModule {}
