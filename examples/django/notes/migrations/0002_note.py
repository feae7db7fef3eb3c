from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("notes", "0001_erasure"), ("auth", "0012_alter_user_first_name_max_length")]

    operations = [
        migrations.CreateModel(
            "Note",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("author", models.ForeignKey("auth.User", models.CASCADE)),
                ("reviewer", models.ForeignKey("auth.User", models.SET_NULL, null=True, related_name="+")),
                ("body", models.TextField()),
            ],
        )
    ]
