# Draws leads.txt, with `peers` columns, as chart.png.
stats "leads.txt" using 2 skip 1 nooutput
set terminal pngcairo noenhanced size 860, 150 + 21 * STATS_records font "sans,10"
set output "chart.png"
set xlabel "A peer's time divided by Tryst's: to the right of 1, Tryst is faster"
set logscale x 2
set xrange [* < 0.5 : 4 < *]
set yrange [STATS_records - 0.4 : -0.6]
set grid xtics ytics linecolor "#dddddd" linetype 1
set border 3
set tics nomirror scale 0
set key above center horizontal samplen 1 reverse Left width 3
set arrow from 1, graph 0 to 1, graph 1 nohead linewidth 1.5
shapes = "7 5 9 13 11 15"
colours = "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #555555"
plot for [peer = 0 : peers - 1] "leads.txt" using peer + 2 : 0 : ytic(1) title columnhead(peer + 2) \
    with points pointsize 1.2 pointtype int(word(shapes, peer % 6 + 1)) linecolor rgb word(colours, peer % 6 + 1)
