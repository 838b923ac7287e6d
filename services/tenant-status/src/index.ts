import { Module } from '@nestjs/common';
import { reconciling } from '@tenure/controller';
import { CapsuleGrace } from './capsule-grace';
import { Companion } from './companion';
import { Membership } from './membership';
import { Sightings } from './sightings';
import { Standalone } from './standalone';
import { TenantStatus } from './tenant-status';

@Module(reconciling([TenantStatus, Membership], [Sightings, CapsuleGrace, Companion, Standalone]))
export class TenantStatusModule {}
