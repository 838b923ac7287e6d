import { Module } from '@nestjs/common';
import { reconciling } from '@tenure/controller';
import { VolumeLabels } from './volume-labels';

@Module(reconciling([VolumeLabels]))
export class PvLabelModule {}
