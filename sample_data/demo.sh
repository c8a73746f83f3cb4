#!/usr/bin/env bash
# What `make demo` runs: train on hourly bicycle rentals, then ask the model about days that never happened.
set -euo pipefail
mkdir -p out

# In a pipe, mlsgd prints every digit for the next program. This keeps three, and lines the columns up.
readable() {
    awk -F'\t' '{
        for (i = 2; i <= NF; i++) printf "  %-14s", $i ~ /^-?[0-9]+\.[0-9]+$/ ? sprintf("%.3g", $i) : $i
        print ""
    }' | sed 's/ *$//'
}

# Scores the CSV rows on stdin, and draws the rentals that it expects beside each row's name.
draw_forecast() {
    { echo name,time,temperature,weather; cat; } | mlsgd predict out/model - --keep-cols name --quiet |
        awk -F, 'NR > 1 { printf "  %-10s %4.0f  ", $1, $2; for (i = 5; i < $2; i += 5) printf "#"; print "" }'
}

echo "Training on sample_data/rentals.csv, whose columns are time, temperature, weather and rentals."
mlsgd train sample_data/rentals.csv -o out/model --overwrite --label-col rentals --algorithm poisson --auto \
    --time-col time --validation-fraction 0.2 --min d2=0.9 --report out/report.html > out/train.tsv

printf '\nWhat --auto chose:\n'
grep -E '^Auto.(levels|curves|crosses)' out/train.tsv | readable
printf '\nHow well it does. The validation rows are the last three weeks, and d2 is the share of deviance explained:\n'
grep -E '^Metrics.(metric|rows|mae|d2)' out/train.tsv | readable
printf '\nThe gate, without which no model would have been saved:\n'
grep '^Gates' out/train.tsv | readable

printf '\nA curve. Rentals at 17:00 on a dry Wednesday, by temperature:\n'
for degrees in 4 8 12 16 20 24 28; do
    echo "$degrees C,2024-06-26T17:00,$degrees,dry"
done | draw_forecast

printf '\nA cross of hour and weekday. Rentals at 18 C on a dry day:\n'
for day in Wed=2024-06-26 Sat=2024-06-29; do
    for hour in 06 08 10 12 14 16 18 20; do
        echo "${day%=*} $hour:00,${day#*=}T$hour:00,18,dry"
    done
done | draw_forecast

printf '\nout/report.html draws every effect. docs/tutorial.md turns this into a nightly job.\n'
