"""The English for the reports: their headings, columns and notes, by the names that their JSON uses."""

from station.web.translations.markers import N_, NC_

REPORT_LABELS = {
    "report": {
        "language": NC_("HTML language code", "en"),
        "figures": N_("The figures"),
        "in_csv": N_("These {count:,} rows are in the CSV file."),
    },
    "reports": {
        "heading": N_("Production report"),
        "station": N_("Station"),
        "since": N_("From"),
        "until": N_("Before"),
        "made": N_("Made"),
        "map_class": N_("Class on the maps"),
        "no_production": N_("No production is recorded in this period."),
        "simulated": N_("Parts in this period were seen by a simulated camera."),
        "records_dropped": N_(
            "Records up to {dropped} were deleted. Their parts are still in the yield and the control chart, but not "
            "in the fault reasons, the gaps, the Pareto or the maps."
        ),
        "not_over": N_("The period is not over yet."),
        "has_gaps": N_("The records have gaps, so some parts may not be counted."),
        "by_recipe": N_("Yield by recipe"),
        "by_shift": N_("Yield by shift"),
        "day": N_("Working day"),
        "shift": N_("Shift"),
        "outside_shifts": N_("Outside shifts"),
        "recipe": N_("Recipe"),
        "judged": N_("Judged"),
        "accept": N_("Accept"),
        "reject": N_("Reject"),
        "rework": N_("Rework"),
        "yield": N_("Yield"),
        "returned": N_("Back from rework"),
        "first_pass_yield": N_("First-pass yield"),
        "faults": N_("Station faults"),
        "unconfirmed": N_("Unconfirmed"),
        "about_yield": N_(
            "Yield is the number of accepted parts divided by the number of judged parts. It uses the verdicts that "
            "were sent to the PLC, and a part counts each time that it passes. First-pass yield leaves out parts that"
            " came back within 24 hours of a rework. Neither figure includes station faults, verdicts that the PLC "
            "refused, unconfirmed parts, master parts or captured parts."
        ),
        "fault_reasons": N_("Station faults by reason"),
        "code": N_("Code"),
        "reason": N_("Reason"),
        "parts": NC_("report", "Parts"),
        "share": N_("Share"),
        "gaps": N_("Gaps in the records"),
        "unrecorded": N_("Triggers with no record"),
        "uncounted_gaps": N_("Gaps of unknown size"),
        "first_noted": N_("First noted"),
        "first_cause": N_("Its cause"),
        "about_gaps": N_(
            "This table has the gaps of all recipes. A gap is listed at the time when it was noticed. After a crash, "
            "that is the next start."
        ),
        "pareto": N_("Defect Pareto"),
        "pareto_caption": N_("Parts that were not accepted, by cause, with the cumulative share"),
        "cause": NC_("report", "Decided by"),
        "cumulative": N_("Running share"),
        "doubtful": N_("Of these, in doubt"),
        "also_found": N_("Found, but another decided"),
        "tolerated": N_("Found and accepted"),
        "others": N_("Others"),
        "about_pareto": N_(
            "Every figure counts parts, not defects. A reject or a rework counts once, under the class whose rule "
            "decided. The last two columns count the other parts in which that class was found."
        ),
        "maps": N_("Where defects lie on the part"),
        "map_caption": N_("{recipe}: view {view}, region {region}"),
        "view": N_("View"),
        "region": NC_("report", "Region"),
        "version": N_("Cut as in version"),
        "placed": N_("Defects placed"),
        "unplaced": N_("With no place"),
        "parts_read": N_("Parts looked at"),
        "not_accepted": N_("Not accepted"),
        "map_cells": N_("Defects by place"),
        "class": NC_("report", "Class"),
        "x": N_("From the left"),
        "y": N_("From the top"),
        "defects": N_("Defects"),
        "about_maps": N_(
            "The maps show every defect on rejected and reworked parts, at its centre in the region. A larger dot "
            "means more defects. Its colour is that of the most common class. The background is the picture of one of"
            " these parts."
        ),
        "about_sample": N_("There are too many defects to draw, so the maps show a random sample of the parts."),
        "about_unplaced": N_(
            "A defect has no position if the model judged the region as a whole, or if an earlier version of Station "
            "recorded it. Such a defect is not drawn."
        ),
        "more_maps": N_("Only the {count} regions with the most defects are drawn. Choose a recipe for the others."),
        "capability": N_("Measurements and process capability"),
        "trend_caption": N_("{recipe}: {name} in {view}/{region}, in {unit}"),
        "measurement": NC_("report", "Measurement"),
        "unit": NC_("report", "Unit"),
        "low": N_("Lower limit"),
        "high": N_("Upper limit"),
        "measured": NC_("report", "Values"),
        "not_measured": NC_("report", "Not measured"),
        "out_of_tolerance": NC_("report", "Out of tolerance"),
        "mean": NC_("report", "Mean"),
        "sigma_within": N_("Short-term sigma"),
        "cp": N_("Cp"),
        "cpk": N_("Cpk"),
        "pp": N_("Pp"),
        "ppk": N_("Ppk"),
        "trend_points": N_("The trend charts' subgroups"),
        "least": NC_("report", "Minimum"),
        "greatest": NC_("report", "Maximum"),
        "about_capability": N_(
            "Each chart shows the mean and the range of the values over time. The dashed lines are the tolerance. Cp "
            "and Cpk use the variation from one part to the next. Pp and Ppk also include drift. They need at least "
            "{least} values, and assume a normal distribution."
        ),
        "about_runs": N_(
            "There are too many parts to read, so these figures come from runs of consecutive parts, which are spread "
            "evenly over the period. The Pareto chart counts every part that was out of tolerance."
        ),
        "more_trends": N_("Only the first {count} charts are drawn. Choose a recipe for the others."),
        "control": N_("Laney p\N{PRIME} chart"),
        "control_caption": N_("{recipe}: rejects and reworks among the judged parts of {each}"),
        "each_minutes": N_("every {minutes} min"),
        "each_shift": N_("each shift"),
        "each_day": N_("each working day"),
        "subgroups": N_("Subgroups"),
        "centre": N_("Centre line"),
        "sigma_z": N_("Sigma Z"),
        "points_out": NC_("number of points", "Out of control"),
        "limits": N_("Limits"),
        "established": N_("From 20 or more subgroups"),
        "provisional": N_("Provisional: under 20 subgroups"),
        "too_few_subgroups": N_("None: only one subgroup"),
        "too_few_parts": N_("None: nearly all parts came out alike"),
        "control_points": N_("The chart's subgroups"),
        "rate": N_("Rate"),
        "lower_limit": N_("Lower limit"),
        "upper_limit": N_("Upper limit"),
        "out_of_control": N_("Out of control"),
        "about_control": N_(
            "The dashed limits lie three sigma from the centre line, and follow each subgroup's size. A red square is"
            " out of control. Sigma Z above 1 means more variation between subgroups than chance gives."
        ),
    },
    "gauge": {
        "heading": N_("Gauge study"),
        "conclusion": N_("Conclusion"),
        "acceptable": N_("Acceptable"),
        "marginal": N_("Marginal"),
        "unacceptable": N_("Unacceptable"),
        "inconclusive": N_("Inconclusive"),
        "station": N_("Station"),
        "made": N_("Made"),
        "source": N_("Parts fed as"),
        "masters": NC_("report", "Masters"),
        "production": N_("Production"),
        "capture": N_("Capture"),
        "since": N_("From"),
        "until": N_("Before"),
        "recipe": N_("Recipe"),
        "version": N_("Version"),
        "first": N_("First presentation"),
        "last": N_("Last presentation"),
        "good_parts": N_("Good parts judged"),
        "bad_parts": N_("Bad parts judged"),
        "presentations": N_("Presentations"),
        "faults": N_("Station faults"),
        "no_bad_parts": N_("No bad part was judged, so nothing is known about misses."),
        "no_good_parts": N_("No good part was judged, so nothing is known about false alarms."),
        "too_few_parts": N_(
            "There are too few parts. A study needs {parts}, with at least {each} good and {each} bad ones. More "
            "trials do not make up for that."
        ),
        "never_presented": N_(
            "Listed parts that were never fed: {count} ({names}). Feed them, or correct the list. Note that a "
            "spreadsheet removes leading zeros."
        ),
        "too_few_trials": N_("Parts with fewer than {trials} verdicts: {count} ({names}). Feed them again."),
        "too_many_faults": N_(
            "More than {limit} of the presentations ended in a station fault. Find the cause, and repeat the study."
        ),
        "other_versions": N_(
            "Other recipes or versions judged these parts too. Each version counts as a different gauge, so they are "
            "counted separately."
        ),
        "unequal": N_("The parts have unequal numbers of verdicts."),
        "two_way": N_("The list says only good or bad, so a rework counts as a reject."),
        "freed": N_("Known bad parts were sent to the PLC as accepted. Find them before they are shipped: {names}"),
        "in_yield": N_(
            "These parts ran as production, so they count in the yield. To keep parts out of the yield, feed them "
            "during a capture."
        ),
        "simulated": N_("The parts were seen by a simulated camera."),
        "other_defect": N_(
            "Times that a master part got the right verdict although its defect was not found: {count}. Those master "
            "checks failed."
        ),
        "unlisted": N_("Captured parts that are not in the list, and are left out: {count}."),
        "lost": N_("Presentations whose frames the capture could not store: {count}."),
        "appraisers": N_("Appraisers"),
        "gage_rr": N_("Repeatability and reproducibility (Gage R&R)"),
        "measurement": NC_("report", "Measurement"),
        "region": NC_("report", "Region"),
        "unit": NC_("report", "Unit"),
        "parts_studied": NC_("report", "Parts"),
        "repeatability_sigma": N_("Repeatability (EV)"),
        "reproducibility_sigma": N_("Reproducibility (AV)"),
        "grr_sigma": N_("GRR"),
        "part_sigma": N_("Part variation (PV)"),
        "of_tolerance": N_("Share of the tolerance"),
        "of_variation": N_("Share of the total variation"),
        "categories": N_("Distinct categories"),
        "about_gage_rr": N_(
            "EV, AV, GRR and PV are standard deviations, from an analysis of variance. The share of the tolerance is "
            "six times GRR, divided by the width of the tolerance. Up to 10% is acceptable, and up to 30% is marginal."
        ),
        "one_appraiser": N_("The study has one appraiser, so it does not show the reproducibility."),
        "no_verdicts": N_("The list has no column verdict, so only the measurements are studied."),
        "left_out": N_(
            "Parts that are left out for {measurement}: {count} ({names}). Each part needs two values from each "
            "appraiser. With several appraisers, each of them must feed every part equally often."
        ),
        "too_few_values": N_("There are too few values for Gage R&R. Feed at least 10 parts three times."),
        "rates": N_("Effectiveness and errors"),
        "kappas": N_("Agreement beyond chance"),
        "measure": NC_("report", "Measure"),
        "value": N_("Value"),
        "count": N_("Count"),
        "of": N_("Of"),
        "lower": N_("95% from"),
        "upper": N_("95% to"),
        "limits": N_("Acceptable / marginal"),
        "band": N_("Band"),
        "effectiveness": N_("Effectiveness"),
        "effectiveness_with_faults": N_("Effectiveness, if faults are errors"),
        "correct_decisions": N_("Correct verdicts"),
        "miss_rate": N_("Miss rate"),
        "miss_rate_by_part": N_("Miss rate, parts weighed alike"),
        "parts_missed": N_("Bad parts ever missed"),
        "false_alarm_rate": N_("False alarm rate"),
        "false_alarm_rate_by_part": N_("False alarm rate, parts weighed alike"),
        "parts_alarmed": N_("Good parts ever rejected"),
        "wrong_bin_rate": N_("Caught, but to the wrong bin"),
        "repeatability": N_("Repeatability"),
        "kappa_reference": N_("Cohen's kappa, against the reference"),
        "kappa_trials": N_("Fleiss' kappa, between trials"),
        "about_rates": N_(
            "Effectiveness counts the parts whose verdicts were all right. Repeatability counts the parts whose "
            "verdicts were all the same. A miss is a bad part that was accepted. A false alarm is a good part that "
            "was rejected or sent to rework. A station fault counts neither as a detection nor as a false alarm. The "
            "bands come from the guideline in AIAG's MSA manual. Your customer's bands may be stricter."
        ),
        "about_intervals": N_(
            "The confidence intervals are exact. The trials of one part are not independent of each other. To predict"
            " the results on future parts, use the rows that count parts."
        ),
        "cross_table": N_("Verdicts against the reference"),
        "reference": N_("Reference"),
        "accept": N_("Accept"),
        "reject": N_("Reject"),
        "rework": N_("Rework"),
        "disagreements": N_("Verdicts that disagreed"),
        "fault_list": N_("Presentations that could not be judged"),
        "part": N_("Part"),
        "trial": N_("Trial"),
        "verdict": N_("Verdict"),
        "error": N_("What went wrong"),
        "time": N_("Time"),
        "record": NC_("report", "Record"),
        "miss": N_("Miss"),
        "false_alarm": N_("False alarm"),
        "wrong_bin": N_("Wrong bin"),
        "cut_short": N_("Only the first {shown} of {count} are listed."),
        "versions": N_("Every version that judged these parts"),
        "parts": N_("Each part"),
        "wrong": N_("Wrong"),
    },
    "common": {
        "yes": N_("Yes"),
        "no": N_("No"),
        "none": N_("None"),
    },
}
