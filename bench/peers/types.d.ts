declare module "convnetjs";
declare module "papaparse";

type SmallJob = { points: number[][]; labels: number[]; widths: number[]; batch: number; rate: number };
