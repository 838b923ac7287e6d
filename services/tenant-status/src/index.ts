import { Module } from '@nestjs/common';
import { reconciling } from '@tenure/controller';
import { CapsuleGrace } from './capsule-grace';
import { Companion } from './companion';
import { Membership } from './membership';
import { NamespaceVersions } from './namespace-versions';
import { Standalone } from './standalone';
import { TenantStatus } from './tenant-status';

@Module(reconciling([TenantStatus, Membership], [NamespaceVersions, CapsuleGrace, Companion, Standalone]))
export class TenantStatusModule {}
