#!/usr/bin/env bash
# Starts a Slurm of one node, runs deploy/sambatch.sbatch as an array of four, kills and requeues one task, and
# compares the merged results with a single run's: scripts/slurm_check.sh BINARY
# It needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
set -euo pipefail
# In namespaces of its own there is only loopback, no port is taken, and no daemon outlives the script.
[ $$ = 1 ] || exec unshare --net --uts --pid --mount-proc --fork --kill-child "$0" "$@"
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, the resolver tells Slurm that there is no IPv4
hostname localhost

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap '[ $? = 0 ] || tail -n 20 "$work"/*.log "$work"/*.out >&2; rm -rf "$work"' EXIT
chmod 755 "$work"
mkdir "$work"/{bin,images,state,spool}
cp "$1" "$work/bin/sambatch"
cd "$work"
export PATH=$work/bin:$PATH:/usr/sbin SLURM_CONF=$work/slurm.conf

await() {
  local deadline=$((SECONDS + 90))
  while ((SECONDS < deadline)); do eval "$1" && return || sleep 0.05; done
  echo "gave up waiting for: $1" >&2
  exit 1
}

cat >slurm.conf <<CONF
ClusterName=check
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket,cred_expire=5
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES State=UP
CONF
(umask 077 && head -c 1024 /dev/urandom >munge.key)
munged --foreground --socket="$work/munge.socket" --key-file="$work/munge.key" --pid-file="$work/munge.pid" --seed-file="$work/munge.seed" &>munge.log &
await '[ -S munge.socket ]'
slurmctld -D &>slurmctld.log &
slurmd -D &>slurmd.log &
await '[ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]'

for i in $(seq 40); do cp "$root/examples/tiny/scenes/scene000$((i % 3)).png" "images/$i.png"; done
flags=(--model "$root/examples/tiny/tiny_sam.pth" --images "$work/images" --device cpu --save embeddings,masks,preview,coco
  --points-per-side 3 --pred-iou-thresh 0.5 --stability-score-thresh 0.5)
job=$(sbatch --parsable --gres=none --cpus-per-task=1 --mem=500M "$root/deploy/sambatch.sbatch" "${flags[@]}" --out "$work/merged")

await '[ -s merged/.sambatch/shards/2.jsonl ]'
for pid in $(pgrep -x sambatch); do
  if grep -qzx SLURM_ARRAY_TASK_ID=2 "/proc/$pid/environ"; then kill -KILL "$pid"; fi
done
await '[ -z "$(squeue --noheader)" ]'
{ sambatch merge merged 2>&1 || true; } | grep 'not finished: shard 2 of 4'

scontrol requeue "${job}_2"
await '[ -z "$(squeue --noheader)" ]'
grep -E ' [1-9][0-9]* done earlier' "slurm-${job}_2.out"
sambatch merge merged

sambatch run "${flags[@]}" --out single 2>single.log
diff -r --exclude=.sambatch merged single
echo "the $(find merged -name .sambatch -prune -o -type f -print | wc -l) merged files equal a single run's, byte for byte"
